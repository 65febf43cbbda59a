//! Man pages, made from the commands' own help. `git agent --help` needs them: git hands that
//! to `man`, and never to this program.

use clap::Command;
use clap_mangen::Man;

use crate::error::Result;

/// The sections of git-agent(1) that are about no one command.
const OVERVIEW: &str = include_str!("overview.roff");

/// Each page's file name and content.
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

/// A line of roff that shows these very characters, so that they can be pasted into a shell.
fn literal_line(line: &str) -> String {
    let escaped = line
        .trim()
        .replace('\\', "\\e")
        .replace('-', "\\-")
        .replace('\'', "\\(aq");
    format!("\\&{escaped}\n")
}
