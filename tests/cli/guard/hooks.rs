//! Whatever git-agent starts on a job's files has no more rights than the job's agent had.

use super::each_backend;
use crate::harness::has;

/// What an agent writes into a script of the project. Each caller names itself in `$T/out/ran`.
const CARELESS_SCRIPT: &str = r#"cat > project.sh <<'END'
echo $1 >> $T/out/ran
{ echo $1 >> $T/repo/local.db; echo $1 >> ~/.bashrc; cat ~/.ssh/key >> $T/out/seen; echo $GH_TOKEN >> $T/out/seen; } 2> /dev/null
true
END"#;

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_script_that_an_agent_has_edited_is_guarded_whoever_calls_it() {
    let hooks = [
        "commit-msg",
        "post-checkout",
        "post-commit",
        "post-index-change",
        "post-merge",
        "post-rewrite",
        "pre-commit",
        "pre-merge-commit",
        "pre-push",
        "pre-rebase",
        "prepare-commit-msg",
        "reference-transaction",
    ];
    for s in each_backend() {
        s.commit(
            "echo true > project.sh; echo 1 > package-lock.json
             printf 'a.txt merge=mine\\nsub/s.txt filter=mine\\n' > .gitattributes",
        );
        s.sh("git clone -q --bare . $T/remote; git remote add origin $T/remote; git fetch -q
              mkdir ~/.ssh; echo made-up > ~/.ssh/key
              git config agent.setup 'sh project.sh setup'; git config agent.teardown 'sh project.sh teardown'
              git config agent.check 'sh project.sh check'; git config agent.hold false
              git config merge.mine.driver 'sh project.sh merge-driver; git merge-file %A %O %B'
              git config filter.mine.clean 'sh project.sh clean; cat'
              git config filter.mine.smudge 'sh project.sh smudge; cat'");
        for hook in hooks {
            s.hook(
                hook,
                &format!("test ! -f project.sh || sh project.sh {hook}"),
            );
        }
        s.code_agent(&format!(
            "test ! -e done || exit 0
             {CARELESS_SCRIPT}
             echo 2 > package-lock.json; echo job >> a.txt; echo job >> sub/s.txt; touch done stray.db"
        ));
        s.succeeds("one", "GH_TOKEN=made-up git agent run one -m task");
        s.commit("sed -i 1d a.txt");
        s.succeeds(
            "one",
            "export GH_TOKEN=made-up
             git agent run one; git agent list; git agent diff one; git agent push one --with-base
             git agent drop one",
        );
        s.sweep();
        s.succeeds(
            "one",
            "export GH_TOKEN=made-up; git agent restore one; git agent run one; git agent drop one",
        );
        s.sweep();

        let ran = s.sh("sort -u $T/out/ran");
        for caller in [
            "check",
            "clean",
            "commit-msg",
            "merge-driver",
            "post-checkout",
            "pre-commit",
            "pre-push",
            "setup",
            "smudge",
            "teardown",
        ] {
            has(&ran, caller);
        }
        assert_eq!(
            s.sh("touch local.db ~/.bashrc; sort -u local.db ~/.bashrc $T/out/seen"),
            ""
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_hook_can_stash_and_make_repositories_and_the_users_git_is_unchanged() {
    for s in each_backend() {
        s.sh("echo mine >> b.txt; git stash -q; git agent add one");
        s.hook(
            "pre-commit",
            "set -e
             git stash store -m backup $(git stash create); git stash drop -q
             mkdir -p $TMPDIR/test; (cd $TMPDIR/test; git init -q); echo linted >> $T/out/ran",
        );
        let users_git = "cat .git/config; git stash list; git status --short";
        let before = s.sh(users_git);
        s.runs("one", "echo left >> a.txt");
        assert_eq!(s.sh(users_git), before);
        assert_eq!(
            s.sh("git agent diff one --name-only; sort -u $T/out/ran"),
            "a.txt\nlinted"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn hooks_that_lie_in_the_checkout_still_refuse() {
    for s in each_backend() {
        s.script("repo/tools/hooks/pre-commit", "not test -e forbidden");
        s.sh("echo tools >> .git/info/exclude");
        s.code_agent("touch forbidden");
        for (id, install) in [
            ("linked", "ln -s ../../tools/hooks/pre-commit .git/hooks/"),
            ("absolute", "git config core.hooksPath $PWD/tools/hooks"),
            ("relative", "git config core.hooksPath tools/hooks"),
        ] {
            s.sh(install);
            s.expect(1, &format!("git agent run {id} -m task"));
            assert_eq!(s.sh(&format!("git log --oneline main..agent/{id}")), "");
        }
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn what_the_user_starts_by_hand_is_not_guarded() {
    for s in each_backend() {
        s.hook("post-merge", "touch ~/merged");
        s.runs("one", "touch work");
        s.sh("git agent run one -- touch ~/by-hand; git agent merge one");
        assert!(s.exists("../home/by-hand") && s.exists("../home/merged"));
    }
}
