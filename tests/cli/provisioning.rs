use std::collections::HashSet;

use snapbox::str;

use crate::harness::{Sandbox, has};

#[test]
fn only_files_that_match_and_are_ignored_are_copied() {
    let s = Sandbox::new();
    s.sh(r"printf '\357\273\277.env\r\nnode_modules/\r\n!node_modules/.cache\r\nloose\r\na.txt\r\n' > .worktreeinclude");
    s.sh("mkdir -p node_modules/.cache node_modules/p");
    s.sh("touch node_modules/.cache/x loose other.db sub/.env");
    s.sh("echo edited > a.txt");
    s.sh("echo secret > .env");
    s.sh("chmod 600 .env");
    s.sh("touch -t 200101010000 .env");
    s.sh("ln -s p node_modules/link");
    s.sh("git agent add one");
    assert_eq!(
        s.sh("cd .worktrees/one
              git status --short --ignored
              ls -A node_modules"),
        "!! .env\n!! node_modules/\n!! sub/.env\nlink\np"
    );
    let facts = "find .env node_modules/link -printf '%m %n %l\\n'; date -r .env +%Y";
    assert_eq!(
        s.sh(&format!(
            "cd .worktrees/one
             {facts}"
        )),
        s.sh(facts)
    );
}

#[test]
fn a_long_copy_shows_progress() {
    let s = Sandbox::new();
    s.sh("echo node_modules/ > .worktreeinclude");
    s.sh("mkdir node_modules");
    s.sh("cd node_modules
          touch $(seq 10000)");
    s.prints(
        0,
        "git agent add one",
        str![[r#"
$T/repo/.worktrees/one
--- stderr
one: copied 10000 files
"#]],
    );
    s.sh("test $(ls .worktrees/one/node_modules | wc -l) = 10000");
}

#[test]
fn a_star_copies_no_worktree_and_overwrites_no_tracked_file() {
    let s = Sandbox::new();
    s.sh("git switch -qc tracks");
    s.sh("echo tracked > x.db");
    s.sh("git add -f x.db");
    s.sh("git commit -qm db");
    s.sh("git switch -q main");
    s.sh("echo ignored > x.db");
    s.sh("git agent add other");
    s.sh("git worktree add -q --detach node_modules/tree");
    s.sh("echo '*' > .worktreeinclude");
    s.sh("ln -s /etc link.db");
    s.sh("git agent add one --base tracks");
    assert_eq!(
        s.sh("cd .worktrees/one
              cat x.db
              readlink link.db
              find . -name a.txt"),
        "tracked\n/etc\n./a.txt"
    );
}

#[test]
fn nothing_that_provisioning_made_is_committed() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "touch work globally-ignored
         git add -A
         git commit -qm work
         touch more",
    );
    s.sh("mkdir -p $HOME/.config/git");
    s.sh("echo globally-ignored > $HOME/.config/git/ignore");
    s.sh("mkdir $T/modules");
    s.sh("echo local.conf >> .gitignore");
    s.sh("touch local.conf");
    s.sh("echo local.conf > .worktreeinclude");
    s.sh("git config agent.setup 'ln -s $T/modules node_modules; echo generated >> a.txt; mkdir gen; cd gen; touch $(seq 300)'");
    s.sh("git agent run one -m task");
    s.sh("test -L .worktrees/one/node_modules -a -f .worktrees/one/local.conf");
    assert_eq!(
        (s.sh("git diff --name-only main agent/one"), s.state("one")),
        ("more\nwork".into(), "ready".into())
    );
}

#[test]
fn a_failed_setup_blocks_and_the_next_run_tries_again() {
    let s = Sandbox::new();
    s.simple_agent();
    s.prints(
        1,
        "git config agent.setup 'test -f $T/go || { echo no network; exit 1; }'
         git agent add one -m task",
        str![[r#"
$T/repo/.worktrees/one
--- stderr
one: setup: test -f $T/go || { echo no network; exit 1; }
error: one: setup failed: `test -f $T/go || { echo no network; exit 1; }` exited with 1
no network
hint: the job stays, and 'git agent run one' tries setup again
"#]],
    );
    assert_eq!(s.state("one"), "blocked: setup");
    s.sh("touch $T/go");
    s.sh("git agent run one");
}

#[test]
fn setup_runs_again_when_its_inputs_change_or_its_caches_were_let_go() {
    let s = Sandbox::new();
    s.agent(
        "code",
        "echo x >> work
         grep -q bump $PROMPT && echo 2 > deps.lock
         :",
    );
    s.check("cmp deps.lock node_modules/installed");
    s.sh("echo 1 > deps.lock");
    s.sh("git add -A");
    s.sh("git commit -qm lock");
    s.sh("git config agent.teardown 'echo down $GIT_AGENT_ID >> $T/log'");
    s.sh("git config agent.setup 'echo up $GIT_AGENT_ID >> $T/log; mkdir -p node_modules; cp deps.lock node_modules/installed'");
    s.sh("git agent run one -m task");
    s.sh("git agent run one -m more");
    s.sh("git agent run one -m bump");
    s.sh("git agent drop one");
    s.sweep();
    s.sh("git agent restore one");
    s.sh("git commit -q --allow-empty -m x");
    s.sh("touch .worktrees/one/more");
    s.sh("git agent merge one");
    assert_eq!(
        s.read("../log"),
        "up one\nup _check1\nup _check1\ndown one\nup one\ndown one\n"
    );
}

#[test]
fn post_checkout_runs_as_it_does_for_plain_git() {
    let s = Sandbox::new();
    s.script(
        "repo/.git/hooks/post-checkout",
        "echo \"$* $(ls)\" > $T/hook.${PWD##*/}",
    );
    s.sh("git worktree add -q $T/plain");
    s.sh("git agent add one");
    assert_eq!(s.read("../hook.one"), s.read("../hook.plain"));
}

#[test]
fn hooks_in_a_folder_that_git_does_not_track_run_in_jobs_and_merges() {
    let s = Sandbox::new();
    s.simple_agent();
    for hook in ["pre-commit", "pre-merge-commit"] {
        s.script(
            format!("repo/.husky/_/{hook}"),
            &format!("echo {hook} >> $T/hooked"),
        );
    }
    s.sh("git config core.hooksPath .husky/_");
    for (id, ignoring) in [
        ("untracked", ":"),
        ("ignored", "echo '*' > .husky/_/.gitignore"),
    ] {
        s.sh(&format!(
            "{ignoring}; : > $T/hooked; git agent run {id} -m task --merge"
        ));
        assert_eq!(s.read("../hooked"), "pre-commit\npre-merge-commit\n");
    }
    assert_eq!(s.sh("git ls-files .husky"), "");
}

#[test]
fn submodules_come_from_the_main_checkout_and_their_commits_land() {
    let s = Sandbox::new();
    s.sh("git clone -q . $T/inner");
    s.sh("git clone -q . $T/library");
    s.sh("cd $T/library
          git submodule -q add $T/inner inner
          git commit -qm inner
          cd $T/repo
          git submodule -q add $T/library lib
          git submodule -q update --init --recursive
          git commit -qm lib
          rm -rf $T/library $T/inner");
    s.agent(
        "code",
        "cd lib
         touch new
         git add new
         git commit -qm new",
    );
    s.check("test -f lib/new -a -f lib/inner/a.txt");
    let config = s.read(".git/config");
    s.sh("git config --global --unset protocol.file.allow");
    s.sh("git agent run one -m task");
    s.sh("git agent add two");
    has(
        &s.sh("git -C .worktrees/one/lib remote get-url origin"),
        "library",
    );
    s.sh("touch x");
    s.sh("git add x");
    s.sh("git commit -qm x");
    s.sh("git agent merge one");
    s.sh("git submodule -q update");
    s.sh("test -f lib/new");
    s.sh("touch .worktrees/two/work");
    s.sh("git agent run two --from checks");
    assert_eq!(s.read(".git/config"), config);
}

#[test]
fn fifty_jobs_get_distinct_free_ports_for_life() {
    let s = Sandbox::new();
    let first = s.json(
        "git agent add -q j0 > /dev/null
         git agent show j0 --json
         git agent drop -q j0",
    )["port"]
        .as_u64()
        .unwrap();
    let _taken = std::net::TcpListener::bind(("127.0.0.1", first as u16 + 3));
    s.sh("git agent add $(seq -f j%g 0 49)");
    let jobs = s.json("git agent list --quick --json");
    let blocks: HashSet<_> = jobs["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| job["port"].as_u64().unwrap() / 10)
        .collect();
    assert!(blocks.len() == 50 && !blocks.contains(&(first / 10)));
    assert_eq!(
        s.sh("git agent run j7 -- sh -c 'echo $GIT_AGENT_PORT'"),
        s.job("j7")["port"].to_string()
    );
}

#[test]
fn doctor_warns_where_nesting_bites_and_a_folder_outside_works() {
    let s = Sandbox::new();
    s.simple_agent();
    s.prints(
        0,
        r#"echo '{"scripts": {"test": "jest"}}' > package.json
               echo '[workspace]' > Cargo.toml
               git agent doctor"#,
        str![[r#"
No problems found.
--- stderr
warning: the guard is off: agents can do whatever you can
warning: there are no checks, so no job can be verified; 'git agent init' sets some up
warning: Node looks for packages in parent folders: a job that lacks a dependency will find the main checkout's
warning: Jest in the checkout would read the jobs' files along with its own
warning: Cargo looks in parent folders: it gives jobs the main checkout's .cargo/config.toml, and takes a job's crate that is outside its own workspace for a stray of the main one
hint: keep the worktrees outside the checkout: git config agent.worktreeDir '../{checkout}.worktrees'
"#]],
    );
    s.sh("git config agent.worktreeDir ../out");
    s.sh("git agent doctor 2>&1 | not grep Node");
    s.sh("git agent run one -m task");
    assert_eq!(
        s.sh("git agent path one"),
        s.top.join("out/one").to_str().unwrap()
    );
    s.sh("git agent merge one");
    s.sh("test ! -e .worktrees");
    s.sh("test -z \"$(ls -A $T/out)\"");
}

#[test]
fn wrap_goes_in_front_of_agents_and_checks_only() {
    let s = Sandbox::new();
    s.simple_agent();
    s.check(":");
    s.script(
        "bin/wrapper",
        "echo $GIT_AGENT_STAGE $1 >> $T/wrapped
         shift
         exec \"$@\"",
    );
    s.sh("git config agent.setup :");
    s.sh("git config agent.wrap 'wrapper --flag'");
    s.sh("git agent run one -m task");
    assert_eq!(s.read("../wrapped"), "code --flag\ncheck --flag\n");
}

#[test]
fn an_included_secret_stays_out_of_commits_whatever_happens_to_gitignore() {
    let s = Sandbox::new();
    s.agent("code", "echo dist > .gitignore");
    s.sh("echo secret > .env");
    s.sh("echo .env > .worktreeinclude");
    s.sh("git agent run one -m task");
    assert_eq!(s.sh("git diff --name-only main agent/one"), ".gitignore");
}

#[test]
fn a_submodule_that_cannot_be_had_says_how_to_do_without_it() {
    let s = Sandbox::new();
    s.sh("git clone -q . $T/library");
    s.commit("git submodule -q add $T/library lib");
    s.sh("git submodule -q deinit lib");
    s.sh("rm -rf $T/library .git/modules");
    s.simple_agent();
    s.prints(1, "git agent run one -m task", str![[r#"
JOB  STATE           ROUNDS  NOTES
one  blocked: setup  0       cannot check out the submodule 'lib' (to do without it: git config submodule.lib.update none): git submodule failed: repository '$T/library' does not exist
--- stderr
warning: the guard is off: agents can do whatever you can
one: blocked: setup
hint: 'git agent show one' says more; to go on: git agent run one
"#]]);
    s.sh("git config submodule.lib.update none");
    s.sh("git agent run one --merge");
    assert!(s.exists("one.txt"));
}

#[test]
fn a_commit_in_a_nested_submodule_outlives_its_job() {
    let s = Sandbox::new();
    s.sh("git clone -q . $T/inner; git clone -q . $T/outer");
    s.sh("cd $T/outer; git submodule -q add $T/inner inner; git commit -qm nest");
    s.commit("git submodule -q add $T/outer lib; git submodule -q update --init --recursive");
    s.worked("one", "touch lib/inner/new; for dir in lib/inner lib; do git -C $dir add -A; git -C $dir commit -qm new; done");
    s.sh("git agent merge one; git agent gc --now");
    s.sh("git submodule -q update --recursive --no-fetch");
    assert!(s.exists("lib/inner/new"));
}
