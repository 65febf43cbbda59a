//! `try`, `--carry`, `--attach`, a shell in a job, and fitting in with a project's other tools.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

#[test]
fn try_runs_on_the_ready_jobs_together_lands_nothing_and_saves_edits() {
    let s = Sandbox::new();
    s.sh("git config agent.setup 'echo installed > $T/setup.$GIT_AGENT_ID'");
    s.prints(
        128,
        "git agent try -- true",
        str![[r#"
--- stderr
fatal: no job is ready
hint: name the jobs to try: git agent try <id>...
"#]],
    );
    s.coded(0, "one", "echo one > a.txt");
    s.coded(0, "two", "echo two > b.txt");
    s.coded(0, "three", "echo three > a.txt");
    let before = s.sh("git rev-parse main agent/one\ngit status --short");
    s.prints(
        7,
        "git agent try -- sh -c 'cat a.txt b.txt $T/setup.try; exit 7' 2> $T/said",
        str![[r#"
one
two
installed
"#]],
    );
    s.prints(
        0,
        "sed 's/from [0-9]*/from 10000/' $T/said",
        str![[r#"
warning: three: left out: it conflicts in a.txt
try: setup: echo installed > $T/setup.$GIT_AGENT_ID
Trying two, one in $T/repo/.worktrees/try, with the ports from 10000.
"#]],
    );

    s.sh("echo 'echo mine > notes.txt; kill -INT $PPID' | SHELL=sh git agent try three two 2> $T/said");
    has(&s.read("../said"), "git agent restore try-2");
    assert_eq!(
        s.sh("git rev-parse main agent/one\ngit status --short"),
        before
    );
    s.prints(
        0,
        "git agent restore try-2 > /dev/null\ncd .worktrees/try-2\ncat a.txt notes.txt",
        str![[r#"
three
mine
--- stderr
Restored try-2.
"#]],
    );
}

const HALF_DONE: &str = r"echo staged > a.txt; git add a.txt; echo 'and more' >> a.txt
    git mv b.txt renamed.txt
    rm sub/s.txt
    printf '\000\377' > picture.bin
    echo private > $(git rev-parse --git-path info/exclude); echo hush > private";

#[test]
fn carried_work_leaves_the_checkout_alone_and_gives_way_at_landing() {
    let s = Sandbox::new();
    s.sh(HALF_DONE);
    let look = "git status --short\ngit diff HEAD\ngit diff --cached";
    let before = s.sh(look);
    s.agent("code", "test ! -e private && echo finished >> a.txt");
    s.sh("git config agent.hold false");
    has(
        &s.sh("git agent add plain -m task 2>&1"),
        "--carry would give it a copy",
    );
    s.sh("git agent run one --carry -m 'Finish it'");
    s.expect(129, "git agent plan goal --carry -m task");
    assert_eq!(s.sh(look), before);
    s.prints(
        128,
        "git agent run one --carry",
        str![[r#"
--- stderr
fatal: job 'one' already exists, and --carry is for a new one
hint: choose another id
"#]],
    );

    // A landing that fails at the last moment puts the work back.
    s.script(
        "repo/.git/hooks/reference-transaction",
        "test $1 != prepared || ! grep -q refs/heads/main",
    );
    s.sh("git agent merge one && exit 1\nrm .git/hooks/reference-transaction");
    s.prints(
        0,
        "cat a.txt\nls . sub",
        str![[r#"
staged
and more
.:
a.txt
picture.bin
private
renamed.txt
sub

sub:
"#]],
    );

    s.sh("echo unrelated > other.txt\ngit agent merge one");
    s.prints(
        0,
        "git status --short\ncat a.txt private\ngit ls-files",
        str![[r#"
?? other.txt
staged
and more
finished
hush
.gitignore
a.txt
picture.bin
renamed.txt
"#]],
    );
}

#[test]
fn carried_work_that_was_edited_or_staged_since_does_not_give_way() {
    for later in [
        "echo later >> a.txt",
        "cp a.txt $T/a; echo later > a.txt; git add a.txt; cp $T/a a.txt",
    ] {
        let s = Sandbox::new();
        s.agent("code", "echo finished >> a.txt");
        s.sh("echo half > a.txt\ngit agent run one --carry -m task");
        s.sh(later);
        let look = "git diff HEAD\ngit diff --cached";
        let before = s.sh(look);
        has(
            &s.sh("git agent merge one 2>&1 || true"),
            "it would overwrite your local changes in a.txt",
        );
        assert_eq!(s.sh(look), before);
    }
}

#[test]
fn carry_leaves_credentials_and_hidden_edits_behind_and_names_what_is_untracked() {
    let s = Sandbox::new();
    s.sh(
        "echo PASSWORD=hush > prod.env; echo new > notes.txt; echo hush > a.txt; echo hush > b.txt
          git update-index --skip-worktree a.txt; git update-index --assume-unchanged b.txt",
    );
    s.prints(
        0,
        "git agent add one --carry -m task",
        str![[r#"
$T/repo/.worktrees/one
--- stderr
warning: did not carry prod.env: a file of that name usually holds credentials
hint: to give jobs a copy that is never committed, have git ignore it and name it in .worktreeinclude
Carrying these untracked files too: notes.txt
"#]],
    );
    assert_eq!(s.sh("git diff --name-only main agent/one"), "notes.txt");
    s.sh("git agent merge one");
    assert_eq!(
        s.sh("cat a.txt b.txt; git ls-files -v a.txt b.txt"),
        "hush\nhush\nS a.txt\nh b.txt"
    );
}

#[test]
fn a_carried_credential_holds_a_job_that_no_agent_has_touched() {
    let s = Sandbox::new();
    s.sh("echo PASSWORD=hush > prod.env; git add prod.env; git agent add one --carry -m task");
    has(&s.expect(128, "git agent merge one").err, "secret");
    s.sh("not git cat-file -e main:prod.env");
}

#[test]
fn an_agent_that_adds_nothing_to_carried_work_has_not_finished_it() {
    let s = Sandbox::new();
    s.agent("code", "true");
    let ran = s.expect(
        1,
        "echo half > a.txt\ngit agent run one --carry -m 'Finish it'",
    );
    has(&ran.out, "blocked: no-change");
    has(&ran.out, "its agent has added nothing");
    s.sh("git agent run one --from checks");
    assert_eq!(s.state("one"), "ready");
}

#[test]
fn a_landing_says_where_the_carried_files_that_it_replaced_are() {
    let s = Sandbox::new();
    s.agent("code", "git rm -q a.txt");
    s.sh("echo mine > a.txt; rm b.txt; mkdir -p b.txt/deep; echo inside > b.txt/deep/file; git add -A
          git agent run one --carry -m task");
    let said = s.sh("git agent merge one 2>&1 | grep 'replace your uncommitted a.txt\\.'");
    let commit = said.split(' ').nth_back(2).unwrap();
    assert_eq!(
        s.sh(&format!(
            "git show {commit}:a.txt; cat b.txt/deep/file; git status --short"
        )),
        "mine\ninside"
    );
}

#[test]
fn try_includes_uncommitted_work_and_survives_being_dropped() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > a.txt");
    s.sh("echo loose > .worktrees/one/loose.txt");
    assert_eq!(s.sh("git agent try one -- cat loose.txt"), "loose");
    s.expect(
        7,
        "git agent try one -- sh -c 'cd $T/repo; git agent drop $GIT_AGENT_ID; exit 7'",
    );
}

#[test]
fn attachments_are_private_named_in_their_follow_up_and_reach_a_plans_jobs() {
    let s = Sandbox::new();
    s.sh(
        "echo 1 > $T/shot.png; git agent add one -m task --attach $T/shot.png
          echo 2 > $T/shot.png; git agent tell one -m 'Still wrong' --attach $T/shot.png",
    );
    has(&s.sh("git agent show one"), "Attached: 2-shot.png");
    assert_eq!(s.sh("find .git -name attachments -printf %m"), "700");
    has(
        &s.expect(128, "git agent tell one -m more --attach sub").err,
        "is a folder",
    );

    s.agent(
        "code",
        r#"if [ $GIT_AGENT_ID = goal ]
        then printf '[[job]]\nid = "part"\ntask = "Do it"\n' > .agent-outbox/plan.toml
        else sed -n 's/^- \(.*shot.png\)$/\1/p' $PROMPT | xargs cat > seen; fi"#,
    );
    s.sh("git agent plan goal -m task --attach $T/shot.png\ngit agent approve goal\ngit agent run part");
    assert_eq!(s.sh("git show agent/part:seen"), "2");
}

#[test]
fn attachments_reach_the_agent_and_no_commit() {
    let s = Sandbox::new();
    s.sh("mkdir $T/other; echo first > $T/shot.png; echo second > $T/other/shot.png");
    s.agent(
        "code",
        r"sed -n 's/^- \(.*shot.png\)$/\1/p' $PROMPT | xargs cat | sort > seen",
    );
    s.sh("git agent add one -m task --attach $T/shot.png
          git agent tell one -m 'And this' --attach $T/other/shot.png
          git agent run one");
    assert_eq!(s.sh("git show agent/one:seen"), "first\nsecond");
    lacks(&s.sh("git ls-tree -r agent/one"), "shot.png");
    s.prints(
        128,
        "git agent run two -m task --attach missing.png",
        str![[r#"
--- stderr
fatal: cannot use 'missing.png': No such file or directory (os error 2)
"#]],
    );
    s.prints(
        128,
        "git agent run two -m task --attach /dev/zero",
        str![[r#"
--- stderr
fatal: '/dev/zero' is larger than the limit of 20 MiB for an attachment
"#]],
    );
}

#[test]
fn in_a_jobs_worktree_run_and_tell_take_that_job_and_a_bare_dash_dash_opens_a_shell() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > a.txt");
    s.sh("cd .worktrees/one/sub\ngit agent run -- true\ngit agent run --from checks\ngit agent tell -m 'The task'");
    s.prints(
        129,
        "git agent run",
        str![[r#"
--- stderr
fatal: no job was named, and this is not a job's worktree
hint: 'git agent list' shows the jobs
"#]],
    );
    s.prints(
        129,
        "git agent tell -m more",
        str![[r#"
--- stderr
fatal: no job was named, and this is not a job's worktree
hint: 'git agent list' shows the jobs
"#]],
    );
    has(
        &s.sh("echo 'echo $GIT_AGENT_ID; git agent list' | SHELL=sh git agent run one --"),
        "in use",
    );
}

#[test]
fn init_and_doctor_tell_of_a_database_that_every_job_would_share() {
    let s = Sandbox::new();
    s.sh(r"printf 'DATABASE_URL=postgres://me:hush@localhost/dev\r\nCACHE=sqlite:///cache.db\nTEST_URL=mysql://localhost/$GIT_AGENT_NAME\n' > .env
           echo .env > .worktreeinclude");
    s.prints(
        0,
        "git agent init 2>&1 | grep -A1 'wipe'",
        str![[r#"
warning: every job and every check gets the database of DATABASE_URL in .env, and tests may wipe it
hint: have 'setup' give each worktree a database of its own, named after $GIT_AGENT_NAME
"#]],
    );
    has(&s.sh("git agent doctor 2>&1"), "DATABASE_URL in .env");
    s.simple_agent();
    has(
        &s.sh("git agent run one -m task 2>&1"),
        "DATABASE_URL in .env",
    );
    s.sh("git config agent.setup 'echo DATABASE_URL=postgres:///$GIT_AGENT_NAME >> .env'");
    lacks(
        &s.sh("git agent run two -m task 2>&1"),
        "DATABASE_URL in .env",
    );
}

#[test]
fn npm_is_told_to_pass_over_the_jobs() {
    let s = Sandbox::new();
    s.commit("echo {} > package.json");
    s.sh("git agent add one");
    assert_eq!(s.read(".worktrees/.npmignore"), "*\n");
    assert_eq!(s.sh("git status --short"), "");
}

#[test]
fn install_through_a_symlink_puts_the_manual_beside_the_link() {
    let s = Sandbox::new();
    s.sh("mkdir -p $T/opt/bin $T/local/bin
          cp $(command -v git-agent) $T/opt/bin
          ln -s $T/opt/bin/git-agent $T/local/bin
          PATH=$T/local/bin:$PATH git agent install
          test -f $T/local/share/man/man1/git-agent.1");
}
