//! `setup` and `teardown` have the user's credentials only on a tree with no agent's unlanded work.

use super::{Guarded, each_backend};
use crate::harness::has;

/// Installs a private package unless it is there, and notes who needed the login.
fn private_dependency(s: &Guarded) {
    s.commit("echo first > package-lock.json");
    s.sh("mkdir ~/.ssh; echo made-up > ~/.ssh/key; echo local > .env");
    s.script(
        "bin/install",
        "set -e
         package=$XDG_CACHE_HOME/$(cat package-lock.json)
         test ! -e $package || exit 0
         grep -q made-up ~/.ssh/key; test $GH_TOKEN = made-up; grep -q local $GIT_AGENT_ROOT/.env
         not touch ~/new $GIT_AGENT_ROOT/new 2> /dev/null
         mkdir -p $package",
    );
    s.sh("git config agent.setup install; git config agent.check true");
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn setup_on_the_base_can_use_credentials_and_cannot_write_outside() {
    for s in each_backend() {
        private_dependency(&s);
        s.code_agent("not cat ~/.ssh/key; test -z \"$GH_TOKEN\"; touch work");
        s.succeeds("one", "GH_TOKEN=made-up git agent run one -m task --merge");
        assert!(!s.exists("new") && !s.exists("../home/new"));
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn setup_that_fails_on_an_agents_work_names_what_was_withheld() {
    for s in each_backend() {
        private_dependency(&s);
        s.code_agent("echo second > package-lock.json");
        s.expect(1, "GH_TOKEN=made-up git agent run one -m task");
        has(
            s.job("one")["detail"].as_str().unwrap(),
            &format!(
                "This tree holds an agent's work, so the guard kept these from setup: {}, ~/.ssh, GH_TOKEN. \
                 The setting 'readable' allows a path, and 'pass_env' a variable.",
                s.repo.display()
            ),
        );
        s.sh(
            "git config agent.readable '~/.ssh'; git config --add agent.readable .env
              git config agent.passEnv GH_TOKEN",
        );
        s.succeeds("one", "GH_TOKEN=made-up git agent run one");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_job_that_builds_on_unlanded_work_is_set_up_without_credentials() {
    for s in each_backend() {
        s.sh("git config agent.setup 'echo $GIT_AGENT_ID ${GH_TOKEN-withheld} >> $T/out/setups'");
        s.code_agent("touch $GIT_AGENT_ID; echo 1 > package-lock.json");
        s.succeeds(
            "one",
            "export GH_TOKEN=made-up; git agent run one -m task; git agent run two --after one -m task",
        );
        assert_eq!(s.read("../out/setups"), "one made-up\ntwo withheld\n");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn agents_cannot_read_the_logins_that_only_publishing_needs() {
    for s in each_backend() {
        s.sh(r#"mkdir ~/.cargo
                echo //registry.npmjs.org/:_authToken=made-up > ~/.npmrc
                echo 'password = made-up' > ~/.pypirc
                printf '[registry]\ntoken = "made-up"\n' > ~/.cargo/credentials.toml"#);
        s.runs("one", "cat ~/.npmrc ~/.pypirc ~/.cargo/credentials.toml $CARGO_HOME/credentials.toml | not grep made-up; touch work");
        s.sh("echo registry=http://127.0.0.1:1 >> ~/.npmrc");
        s.runs("two", "grep made-up ~/.npmrc; touch work");
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_package_manager_can_install_another_version_of_itself_but_not_for_the_user() {
    for s in each_backend() {
        s.sh("mkdir -p ~/.local/share/pnpm");
        s.code_agent("mkdir -p $PNPM_HOME/.tools $COREPACK_HOME/v1; touch work");
        s.succeeds(
            "one",
            "PNPM_HOME=~/.local/share/pnpm git agent run one -m task",
        );
        assert_eq!(s.sh("ls -A ~/.local/share/pnpm"), "");
    }
}
