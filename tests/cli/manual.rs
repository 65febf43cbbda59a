//! The man pages, the completions and the guide are held to what the program does.

use crate::harness::{Sandbox, has};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_committed_pages_and_completions_are_what_install_writes() {
    let s = Sandbox::empty();
    s.sh("git agent install --prefix .");
    let advice = "to bring man/ up to date: cargo run -- install --prefix target && cp target/share/man/man1/* man/";
    assert_eq!(
        s.sh("ls share/man/man1"),
        s.sh(&format!("ls '{SOURCE}/man'")),
        "{advice}"
    );
    assert_eq!(
        s.run(&format!(
            "cd share/man/man1
             for page in *; do cmp $page '{SOURCE}/man/'$page; done"
        ))
        .out,
        "",
        "{advice}"
    );
    s.sh(&format!(
        "C='{SOURCE}/completions'
         cd share
         cmp bash-completion/completions/git-agent \"$C/git-agent.bash\"
         cmp zsh/site-functions/_git-agent \"$C/_git-agent\"
         cmp fish/vendor_completions.d/git-agent.fish \"$C/git-agent.fish\""
    ));
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let s = Sandbox::empty();
    let commands = s.sh("git-agent __complete -- git agent '' | cut -f1 | grep -vx help");
    assert_eq!(commands.lines().count(), 31);
    commands.lines().for_each(|command| {
        has(
            s.sh(&format!("git agent {command} -h"))
                .split("Examples:")
                .nth(1)
                .unwrap(),
            &format!("git agent {command}"),
        )
    });
}

#[test]
fn completion_offers_commands_flags_values_and_live_ids() {
    let s = Sandbox::new();
    s.sh("git agent add fix-a fix-b gone");
    s.sh("git agent drop gone");
    for (typed, offered) in [
        ("me", "merge memory"),
        ("merge --sq", "--squash"),
        ("drop fix-a ''", "fix-b"),
        ("restore ''", "gone"),
        ("run x --from ch", "checks"),
        ("add x --base ''", "main"),
    ] {
        assert_eq!(
            s.sh(&format!(
                "git-agent __complete -- git agent {typed} | cut -f1"
            ))
            .replace('\n', " "),
            offered
        );
    }
}

/// Runs each `$ ` line of the guide's console blocks, and compares what it prints.
#[test]
fn the_guides_examples_print_what_they_show() {
    let s = Sandbox::new();
    s.sh(&format!(
        "cp '{SOURCE}/docs/tour-agent.sh' $T/bin/tour-agent"
    ));
    s.sh("chmod +x $T/bin/tour-agent");
    s.sh("git config agent.tour.command tour-agent");
    s.sh("git config agent.code tour");
    s.sh("git config agent.check 'sh -n *.sh'");
    let guide = std::fs::read_to_string(format!("{SOURCE}/docs/guide.md")).unwrap();
    let blocks = guide
        .split("```console\n")
        .skip(1)
        .map(|rest| format!("\n{}", rest.split("```").next().unwrap()));
    let steps: Vec<String> = blocks
        .flat_map(|block| {
            block
                .split("\n$ ")
                .skip(1)
                .map(String::from)
                .collect::<Vec<_>>()
        })
        .collect();
    assert!(steps.len() >= 5);
    let is_hash =
        |word: &str| word.len() == 9 && word[..8].bytes().all(|byte| byte.is_ascii_hexdigit());
    let plain = |text: &str| {
        text.split_whitespace()
            .filter(|word| !is_hash(word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((&step, ""));
        let printed = s
            .run(command)
            .out
            .replace(s.repo.to_str().unwrap(), "/home/you/project");
        assert_eq!(plain(&printed), plain(shown), "\n$ {command}\n{printed}");
    }
}
