//! The two promises: what a release stored opens whole, and the names that it documented still work.
//! The files in `tests/released` are frozen.

use serde_json::Value;

use snapbox::str;

use crate::harness::{Sandbox, has};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

/// The repository that `tests/released/record` has packed, with what `show` said in `$T/shown`.
fn recorded(format: u32) -> Sandbox {
    let s = Sandbox::empty();
    s.allow("tar");
    s.allow("gzip");
    s.sh(&format!(
        "cd $T; tar -xzf '{RELEASED}/format-{format}.tar.gz' --no-same-owner
         grep -rlIF /tmp/recorded-home repo shown | xargs sed -i \"s|/tmp/recorded-home|$T|g\"
         ln -s '{RELEASED}/agent.sh' bin/recorded-agent"
    ));
    // Unpacking has changed every file, which would pass for a person's edits after the last stage.
    s.sh("touch .git/git-agent/claims/*");
    s
}

/// Later releases may add fields.
#[track_caller]
fn assert_has_all_of(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (name, value) in fields {
                let found = new
                    .get(name)
                    .unwrap_or_else(|| panic!("{path}.{name} is gone"));
                assert_has_all_of(value, found, &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (position, item) in items.iter().enumerate() {
                assert_has_all_of(item, &new[position], path);
            }
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

fn opens_runs_and_lands(format: u32) {
    let s = recorded(format);
    s.prints(
        0,
        "git agent list",
        str![[r#"
JOB        STATE              COMMITS  NOTES                   TASK
asking     blocked: question  +1                               A task
crashing   blocked: agent              dirty                   A task
dependant  ready              +3                               A task
failing    blocked: checks    +3                               A task
in-code    interrupted                 code, round 1, dirty    A task
in-merge   ready              +1 -5                            A task
in-review  interrupted        +1       review, round 1, dirty  A task
kept       merged             +1 -5                            A task
open       open                                                A task
pushed     ready              +1 -5    pushed                  A task
ready      ready              +1 -5                            A task
--- stderr
warning: a command was cut off while landing in 'main'; that is now undone
"#]],
    );
    assert_eq!(s.sh("git status --short"), "");
    let ids = s.sh("ls $T/shown");
    for id in ids.lines() {
        assert_has_all_of(&s.json(&format!("cat $T/shown/{id}")), &s.job(id), id);
    }
    s.sh("git agent doctor");
    s.prints(
        0,
        "git agent memory show tests",
        str![[r#"
The tests need redis
"#]],
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  ready: A task
    1 file, +1 -0; checks pass; reviewed
  in-merge: A task
    1 file, +1 -0; checks pass; reviewed
  dependant: A task
    1 file, +1 -0; checks pass; reviewed
  git agent merge ready in-merge dependant

Pushed, and waiting to be merged
  pushed: A task
    1 file, +1 -0; checks pass; reviewed
    git fetch && git agent gc

Blocked
  asking (blocked: question): A task
    Which colour?
    git agent run asking -m '<answer>'
  failing (blocked: checks): A task
    check 'test ! -e bad': [..] exited with 1
    git agent run failing
  crashing (blocked: agent): A task
    the code agent 'script' failed: it exited with 3
    git agent run crashing

Interrupted
  in-code: A task
    git agent run in-code
  in-review: A task
    git agent run in-review

Open
  open: A task
    git agent run open

Landed, and still in a worktree
  kept: A task
    git agent gc

Open findings
  flaky: Login is flaky
    git agent memory show flaky
    or make it a job: git agent add --finding flaky
"#]],
    );

    s.sh("touch ~/go; git agent restore dropped");
    assert_eq!(
        s.sh("cd .worktrees/dropped; cat local.db loose"),
        "precious\nloose"
    );
    s.sh("git agent run asking -m Blue");
    has(&s.read("../home/prompt.asking"), "Which colour");
    s.sh("git agent run failing crashing
          git agent run --all
          git agent run kept -m 'One more line'
          git agent merge dropped
          git agent merge --all");

    for id in ids.lines().chain(["in-merge"]) {
        let expected = if id == "archived" {
            "archived"
        } else {
            "merged"
        };
        assert_eq!(s.state(id), expected);
        assert!(s.exists(&format!("{id}.txt")), "{id}");
    }
    assert_eq!(s.read("kept.txt"), "kept\nkept\n");
    assert_eq!(s.read("in-review.txt"), "in-review\n");
    assert!(!s.exists("meddled"));
    assert_eq!(s.sh("git worktree list | wc -l; ls -A .worktrees"), "1");
}

#[test]
fn what_format_1_stored_opens_runs_and_lands() {
    opens_runs_and_lands(1);
}

#[test]
fn what_format_2_stored_opens_runs_and_lands() {
    opens_runs_and_lands(2);
}

/// The lines of `interface.txt` that start with `kind`, without that word.
fn released(kind: &str) -> Vec<&'static str> {
    let lines = include_str!("../released/interface.txt").lines();
    let found: Vec<_> = lines
        .filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' '))
        .collect();
    assert!(!found.is_empty());
    found
}

#[test]
fn released_commands_keep_their_flags() {
    let s = Sandbox::empty();
    for line in released("command") {
        let (command, flags) = line.split_once(": ").unwrap();
        let help = s.sh(&format!("git-agent {command} -h"));
        let words: Vec<_> = help.split([' ', ',', '\n', '[', '=']).collect();
        for flag in flags.split(' ') {
            assert!(words.contains(&flag), "{command} has lost {flag}");
        }
    }
}

#[test]
fn released_keys_are_read_from_the_file_and_from_git_config() {
    let s = Sandbox::new();
    s.sh(&format!(
        "cp '{RELEASED}/all-keys.toml' .ithyno.toml; git agent trust; git agent add one"
    ));
    // A key that is no longer read would take any value.
    for key in released("typed-key") {
        s.prints(
            128,
            &format!("git -c {key}=nonsense agent add two"),
            str![[r#"
--- stderr
fatal: bad value for 'agent.[..]
hint: 'git config --show-origin --get-all agent.[..]' says where it is set
"#]],
        );
    }
}

#[test]
fn released_json_fields_variables_and_exit_codes_stay() {
    let s = Sandbox::new();
    s.agent("code", "env > $T/environment; touch work");
    s.sh("git agent run one -m task; git agent memory add note -m Note");
    for line in released("json") {
        let (call, fields) = line.split_once(": ").unwrap();
        let (command, pointer) = call.split_once(" at ").unwrap_or((call, ""));
        let printed = s.json(&format!("git agent {command} --json"));
        let object = printed.pointer(pointer).unwrap();
        for field in fields.split(' ') {
            assert!(object.get(field).is_some(), "{call} has lost {field}");
        }
    }
    for name in released("variable") {
        has(&s.read("../environment"), &format!("{name}="));
    }
    for line in released("exit") {
        let (code, command) = line.split_once(": ").unwrap();
        s.expect(code.parse().unwrap(), &format!("git agent {command}"));
    }
}
