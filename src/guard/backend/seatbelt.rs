//! Enforcing a policy with macOS's `sandbox-exec`. In its profile, a later rule overrides an
//! earlier one.
//!
//! This back end has never been run. If it doesn't work, the probe fails and the run is refused.

use std::ffi::OsStr;
use std::process::Command;

use crate::guard::policy::{PathAccess, Policy};

const PREAMBLE: &str = r#"(version 1)
(allow default)
(deny file-write* signal appleevent-send)
(allow signal (target same-sandbox))
(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|fd/.*|dtracehelper)$"))
"#;

pub fn command(policy: &Policy, program: &OsStr) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    // Paths are passed as parameters, so that they need no quoting in the profile.
    for (number, rule) in policy.rules().iter().enumerate() {
        let mut parameter = std::ffi::OsString::from(format!("-DPATH{number}="));
        parameter.push(&rule.path);
        command.arg(parameter);
    }
    command.args(["-p", &profile(policy), "--"]).arg(program);
    command
}

fn profile(policy: &Policy) -> String {
    let mut profile = PREAMBLE.to_owned();
    for (number, rule) in policy.rules().iter().enumerate() {
        let place = format!("(subpath (param \"PATH{number}\"))");
        // Tools list the folders above their project, so a hidden path denies reading only regular
        // files.
        let files = format!("(require-all {place} (vnode-type REGULAR-FILE))");
        profile += &match rule.access {
            PathAccess::Hidden => format!(
                "(deny file-write* network-outbound {place})\n(deny file-read-data {files})\n"
            ),
            PathAccess::NoSockets => format!("(deny network-outbound {place})\n"),
            PathAccess::Read => format!(
                "(allow file-read-data network-outbound {place})\n(deny file-write* {place})\n"
            ),
            PathAccess::Write => {
                format!("(allow file-read-data file-write* network-outbound {place})\n")
            }
        };
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_has_each_rule_after_those_of_the_folders_above_it() {
        let top = tempfile::tempdir().unwrap();
        let mut policy = Policy::default();
        for (name, access) in [
            ("checkout/job", PathAccess::Write),
            ("sockets", PathAccess::NoSockets),
            ("checkout/.git", PathAccess::Read),
            ("checkout", PathAccess::Hidden),
        ] {
            std::fs::create_dir_all(top.path().join(name)).unwrap();
            policy.set(top.path().join(name), access);
        }
        assert_eq!(profile(&policy), include_str!("seatbelt.snapshot.sb"));
    }
}
