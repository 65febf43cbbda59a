//! Splits a shell script into its commands.

use super::{Language, ParsedSource, walk};

/// Returns the words of each simple command in `script`, without variable assignments, redirections
/// and quotes.
pub fn shell_commands(script: &str) -> Vec<Vec<String>> {
    let Some(source) = ParsedSource::parse(Language::Shell, script) else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    walk(source.tree.root_node(), |node, _| {
        if node.kind() == "command" {
            let mut cursor = node.walk();
            let arguments = node.children_by_field_name("argument", &mut cursor);
            let words = node
                .child_by_field_name("name")
                .into_iter()
                .chain(arguments);
            let unquoted = words.filter_map(|word| shlex::split(source.code_of(word)));
            commands.push(unquoted.map(|parts| parts.concat()).collect());
        }
        true
    });
    commands
}
