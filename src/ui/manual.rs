//! Generates the man pages and the grouped `-h` listing from the commands' clap definitions.
//! `git agent --help` needs the man pages, because git runs `man` for it and not this program.

use clap::Command;
use clap_mangen::Man;

use crate::error::Result;

/// The sections of git-agent(1) that are not about a particular command.
const OVERVIEW: &str = include_str!("overview.roff");

/// The groups of commands that `git agent -h` lists. The first three commands cover most daily use.
const GROUPS: [(&str, &str); 7] = [
    ("Start here", "init run review"),
    ("Queue work", "add plan"),
    ("Steer a run", "tell wait stop"),
    ("Look", "next list show diff logs board path root"),
    ("Decide", "try approve pick merge archive push drop"),
    ("Undo", "restore revert"),
    ("Set up and tidy", "trust doctor gc memory mcp install"),
];

/// Returns the clap template for the top-level help. It lists the commands itself, because clap
/// cannot group subcommands.
pub fn grouped_help(root: &Command) -> String {
    let heading = root.get_styles().get_header();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (group, names) in GROUPS {
        template += &format!("\n{heading}{group}:{heading:#}\n");
        for command in names
            .split(' ')
            .filter_map(|name| root.find_subcommand(name))
        {
            template += &format!(
                "  {:<9}{}\n",
                command.get_name(),
                command.get_about().unwrap_or_default()
            );
        }
    }
    template + &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}")
}

/// Returns the file name and content of every man page.
pub fn pages(root: Command) -> Result<Vec<(String, Vec<u8>)>> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let mut pages = vec![page(&root, OVERVIEW)?];
    let mut parents = vec![&root];
    while let Some(parent) = parents.pop() {
        for command in parent
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
        {
            pages.push(page(command, ".SH SEE ALSO\n\\fBgit\\-agent\\fR(1)\n")?);
            parents.push(command);
        }
    }
    Ok(pages)
}

fn page(command: &Command, closing: &str) -> Result<(String, Vec<u8>)> {
    let man = Man::new(command.clone())
        .source("git-agent")
        .manual("Git Agent Manual");
    let mut roff = Vec::new();
    man.render_title(&mut roff)?;
    man.render_name_section(&mut roff)?;
    man.render_synopsis_section(&mut roff)?;
    man.render_description_section(&mut roff)?;
    man.render_options_section(&mut roff)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut roff)?;
    }
    let examples = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let examples: String = examples.lines().skip(1).map(literal_line).collect();
    roff.extend(format!(".SH EXAMPLES\n.nf\n{examples}.fi\n{closing}").bytes());
    Ok((man.get_filename(), roff))
}

/// Escapes a line so that roff prints it unchanged, and it can be pasted into a shell.
fn literal_line(line: &str) -> String {
    let escaped = line
        .trim()
        .replace('\\', "\\e")
        .replace('-', "\\-")
        .replace('\'', "\\(aq");
    format!("\\&{escaped}\n")
}
