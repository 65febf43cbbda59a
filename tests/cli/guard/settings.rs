//! `writable`, `readable` and `pass_env`, and how the user learns which of them is needed.

use snapbox::str;

use super::each_backend;
use crate::harness::has;

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn writable_takes_paths_as_users_write_them() {
    for s in each_backend() {
        s.sh("mkdir '../home/My Données' $T/target data; ln -s $T/target ~/link; touch ~/file.log
              for path in '~/My Données' '~/link' '~/not/made yet' '~/new.d/' '~/file.log' '~/absent.sock' data; do
                git config --global --add agent.writable \"$path\"
              done");
        s.runs(
            "one",
            "touch work ~/'My Données/x' ~/link/x ~/'not/made yet/x' ~/new.d/x $GIT_AGENT_ROOT/data/x
             echo line >> ~/file.log; not touch ~/not/x; not touch ~/x",
        );
        s.sh(
            "ls ~/'My Données/x' $T/target/x ~/'not/made yet/x' ~/new.d/x data/x
              grep line ~/file.log; test ! -e ~/absent.sock",
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn naming_a_folder_opens_nothing_that_is_protected_in_it() {
    for s in each_backend() {
        s.sh(
            "mkdir ~/.ssh ~/notes; echo made-up | tee ~/.ssh/key > .env; git agent add other
              git config agent.writable $T; git config agent.readable '~'",
        );
        s.runs(
            "one",
            "touch work ~/notes/new; R=$GIT_AGENT_ROOT
             not cat ~/.ssh/key; not touch ~/.ssh/new; not cat $R/.env; not touch $R/new
             not touch $R/.git/new; not cat ../other/a.txt",
        );
        s.sh(
            "git config agent.readable '~/.ssh'; git config --add agent.readable .env
              git config --add agent.readable '~/absent'",
        );
        s.runs(
            "two",
            "touch work; cat ~/.ssh/key $GIT_AGENT_ROOT/.env; not touch ~/.ssh/new; not cat $GIT_AGENT_ROOT/sub/s.txt",
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn an_agent_keeps_its_models_key_and_a_check_only_what_pass_env_names() {
    for s in each_backend() {
        let report = "env | grep =made-up | cut -d = -f 1 | sort | xargs > $T/out/$GIT_AGENT_STAGE";
        s.code_agent(&format!("touch work; {report}"));
        s.script("bin/check", report);
        s.sh("git config agent.check check; git config agent.passEnv STRIPE_TEST_KEY");
        s.succeeds(
            "one",
            "for name in OPENAI_API_KEY STRIPE_TEST_KEY STRIPE_LIVE_KEY NPM_TOKEN COLOUR; do export $name=made-up; done
             git agent run one -m task",
        );
        assert_eq!(
            s.read("../out/code"),
            "COLOUR OPENAI_API_KEY STRIPE_TEST_KEY\n"
        );
        assert_eq!(s.read("../out/check"), "COLOUR STRIPE_TEST_KEY\n");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_client_keeps_its_folder_its_cloud_and_the_variables_that_its_settings_name() {
    for s in each_backend() {
        s.sh(r#"mkdir ~/.claude ~/.aws ~/.azure; echo made-up | tee ~/.aws/credentials ~/.azure/token > ~/.claude/.credentials.json
              echo '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}' > ~/.claude/settings.json
              echo '{"mcpServers": {"docs": {"env": {"KEY": "${DOCS_TOKEN}"}}}}' > .mcp.json
              git config agent.worker.client claude; git config agent.review none"#);
        s.code_agent(
            r#"touch work; cat ~/.aws/credentials; not cat ~/.azure/token
               test "$AWS_SECRET_ACCESS_KEY $DOCS_TOKEN ${GH_TOKEN-withheld}" = 'made-up made-up withheld'
               echo renewed > ~/.claude/next; mv ~/.claude/next ~/.claude/.credentials.json
               echo '{"type": "result", "subtype": "success", "result": "Done."}'"#,
        );
        s.succeeds(
            "one",
            "AWS_SECRET_ACCESS_KEY=made-up DOCS_TOKEN=made-up GH_TOKEN=made-up git agent run one -m task",
        );
        assert_eq!(
            s.sh("cat ~/.claude/.credentials.json; ls -A ~/.claude"),
            "renewed\n.credentials.json\nsettings.json"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_projects_file_widens_the_guard_only_once_it_is_trusted() {
    for s in each_backend() {
        s.sh("git config --global --unset agent.writable; mkdir ~/.aws; echo made-up > ~/.aws/credentials");
        s.code_agent("touch work ~/tool/new; cat ~/.aws/credentials; test $GH_TOKEN");
        let settings = [
            "writable = ['~/tool', '../out']",
            "readable = ['~/.aws']",
            "pass_env = ['GH_TOKEN']",
        ];
        for setting in settings {
            s.write(".ithyno.toml", setting);
            s.prints(
                128,
                "git agent run one -m task",
                str![[r#"
--- stderr
fatal: .ithyno.toml on 'main' has settings that you have not trusted:
    [..]"]
hint: if they are safe to run: git agent trust --base main
"#]],
            );
        }
        assert!(!s.exists("../home/tool"));
        s.write(".ithyno.toml", &settings.join("\r\n"));
        let shown = s.expect(0, "git agent trust");
        for value in ["~/tool", "~/.aws", "GH_TOKEN"] {
            has(&format!("{}{}", shown.out, shown.err), value);
        }
        s.succeeds("one", "GH_TOKEN=made-up git agent run one -m task");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn doctor_names_just_the_settings_that_a_check_needs() {
    for s in each_backend() {
        s.code_agent("touch work");
        s.sh("mkdir -p ~/.aws ~/.ssh ~/.local/share; touch ~/.aws/credentials ~/.ssh/key");
        s.script(
            "bin/check",
            "set -e; mkdir -p ~/.local/share/tool; date > ~/.local/share/tool/state; cat ~/.aws/credentials; test $STRIPE_KEY",
        );
        s.sh("git config agent.check check");
        let keys = "export STRIPE_KEY=made-up GH_TOKEN=made-up";
        s.prints(
            1,
            &format!("{keys}; git agent run one -m task"),
            str![[r#"
JOB  STATE            ROUNDS  NOTES
one  blocked: checks  1       check 'check', which fails on main too: it exited with 1
--- stderr
one: code, round 1: worker
one: check, round 1: check
one: check, round 1: check
one: trying the base by itself
one: check, round 1: check
one: check, round 1: check
warning: one: its base main fails the checks too
hint: the guard may be the cause: 'git agent doctor --checks' tries without it, and names the setting that is needed
one: blocked: checks
hint: 'git agent show one' says more; to go on: git agent run one
"#]],
        );

        let said = s
            .expect(1, &format!("{keys}; git agent doctor --checks"))
            .err;
        let cures: Vec<_> = said
            .lines()
            .filter_map(|line| line.strip_prefix("hint: git config"))
            .collect();
        assert_eq!(
            cures,
            [
                " --add agent.writable '~/.local/share/tool'",
                " --add agent.readable '~/.aws'",
                " --add agent.passEnv STRIPE_KEY"
            ],
            "{said}"
        );
        for cure in cures {
            s.sh(&format!("git config{cure}"));
        }
        s.succeeds(
            "one",
            &format!("{keys}; git agent doctor --checks; git agent run one"),
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn doctor_does_not_blame_the_guard_for_a_check_that_fails_anywhere() {
    for s in each_backend() {
        s.code_agent("true");
        s.sh("git config agent.check false");
        s.prints(1, "git agent doctor --checks", str![[r#"
CHECK  FIRST  SECOND  RESULT
false  [TIME]   [TIME]    fails
It fails without the guard too.
The guard is [..].
--- stderr
(the base): check: false
(the base): check: false
The command fails in the guard; trying without the guard
(the base): check: false
error: check 'false': it exited with 1
hint: if it passes in your checkout, it may need 'setup', or ignored files that .worktreeinclude names
"#]]);
    }
}

#[test]
#[ignore = "needs bubblewrap, Landlock and ssh"]
fn ssh_accepts_the_systems_config() {
    for s in each_backend() {
        s.allow("ssh");
        s.runs("one", "ssh -T -G example.com > work");
    }
}
