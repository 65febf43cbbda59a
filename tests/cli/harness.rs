//! A sandbox with its own HOME, PATH and git config, driven by shell commands.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// All that a test can run, so that no agent client on the machine is ever started.
const TOOLS: &str = "git sh basename cat chmod cmp cp cut date dirname echo env expr find grep head ln ls mkdir mkfifo mv \
                     readlink rm rmdir sed seq sleep sort tail tee touch tr true uname wc xargs yes";

/// Stand-ins for agents leave traces all over the sandbox, and play the user too. So the guard is
/// off, but for the tests in `guard/`.
const GIT_CONFIG: &str = "[agent]\nguard = off\n[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n\
                          [protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n";

/// Stands for the exit code of a shell that a signal has ended.
const KILLED: i32 = -1;

pub struct Sandbox {
    /// `$T` in commands.
    pub top: PathBuf,
    /// Where commands start.
    pub repo: PathBuf,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn empty() -> Self {
        Self::empty_in(&std::env::temp_dir())
    }

    pub fn empty_in(parent: &Path) -> Self {
        let top = tempfile::Builder::new()
            .prefix("git-agent-test")
            .tempdir_in(parent)
            .unwrap()
            .keep()
            .canonicalize()
            .unwrap();
        ["bin", "home", "repo", "tmp"]
            .iter()
            .for_each(|dir| fs::create_dir(top.join(dir)).unwrap());
        let program = std::env::var("GIT_AGENT_UNDER_TEST")
            .unwrap_or(env!("CARGO_BIN_EXE_git-agent").to_owned());
        symlink(program, top.join("bin/git-agent")).unwrap();
        let config = format!("{GIT_CONFIG}[agent]\ncheckDir = {}/pool\n", top.display());
        fs::write(top.join("home/.gitconfig"), config).unwrap();
        let sandbox = Self {
            repo: top.join("repo"),
            top,
        };
        TOOLS
            .split_whitespace()
            .for_each(|tool| sandbox.allow(tool));
        // The shell's own `!` is exempt from `-e`, and so would assert nothing.
        sandbox.script("bin/not", "! \"$@\"");
        sandbox
    }

    /// A repository with `a.txt` and `b.txt` of twenty lines each.
    pub fn new() -> Self {
        let sandbox = Self::empty();
        sandbox.sh("git init -q");
        sandbox.seed();
        sandbox
    }

    pub fn seed(&self) {
        self.sh("seq 20 > a.txt; seq 20 > b.txt; mkdir sub; echo s > sub/s.txt
                 printf '*.db\\nnode_modules/\\n.env\\n' > .gitignore; git add -A; git commit -qm first");
    }

    /// A clone, with its bare remote at `$T/remote`.
    pub fn cloned() -> Self {
        let sandbox = Self::new();
        sandbox
            .sh("git clone -q --bare . $T/remote; git remote add origin $T/remote; git fetch -q");
        sandbox
    }

    pub fn allow(&self, tool: &str) {
        let found = which::which(tool).unwrap_or_else(|_| panic!("this test needs {tool} on PATH"));
        symlink(found, self.top.join("bin").join(tool)).unwrap();
    }

    /// Writes an executable shell script. A relative path starts at `$T`.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        let path = self.top.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Through a child: a descriptor open here could leak into another test's fork, and make
        // the script too busy to run.
        let mut write = Command::new("/bin/sh");
        write
            .args([
                "-c",
                "rm -f \"$0\"; printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\"",
            ])
            .arg(&path)
            .arg(body);
        assert!(write.status().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Makes a script the agent for a role. It finds its prompt in `$PROMPT`, which is also kept as
    /// `$T/prompt.<id>.<stage>.<round>`.
    pub fn agent(&self, role: &str, body: &str) {
        let keep =
            "PROMPT=$T/prompt.$GIT_AGENT_ID.$GIT_AGENT_STAGE.$GIT_AGENT_ROUND; cat > $PROMPT";
        self.script(format!("bin/{role}-agent"), &format!("{keep}\n{body}"));
        self.sh(&format!(
            "git config --global agent.{role}r.command {role}-agent; git config --global agent.{role} {role}r"
        ));
    }

    /// A code agent that adds a line to `<id>.txt`.
    pub fn simple_agent(&self) {
        self.agent("code", "echo $GIT_AGENT_ID >> $GIT_AGENT_ID.txt");
    }

    /// Makes a script the one check. Each run adds a line to `$T/checks`.
    pub fn check(&self, body: &str) {
        self.script(
            "bin/check",
            &format!("echo $GIT_AGENT_ID >> $T/checks\n{body}"),
        );
        self.sh(": > $T/checks; git config --global agent.check check");
    }

    /// Makes a script one of the repository's hooks.
    pub fn hook(&self, name: &str, body: &str) {
        self.script(format!("repo/.git/hooks/{name}"), body);
    }

    /// Has the user commit what `edit` does in their checkout.
    #[track_caller]
    pub fn commit(&self, edit: &str) {
        self.sh(edit);
        self.sh("git add -A");
        self.sh("git commit -qm \"the user's change\"");
    }

    /// The names of the job's flags, in one line.
    #[track_caller]
    pub fn flags(&self, id: &str) -> String {
        let job = self.job(id);
        let flags = job["flags"].as_array().expect("the job is not assessed");
        let names: Vec<_> = flags
            .iter()
            .map(|flag| flag["name"].as_str().unwrap())
            .collect();
        names.join(" ")
    }

    /// Has an agent do `edit` in a job, once, and runs the job, which must exit with `code`.
    #[track_caller]
    pub fn coded(&self, code: i32, id: &str, edit: &str) -> Ran {
        self.script(format!("plans/{id}"), &format!("set -e\n{edit}"));
        self.agent(
            "code",
            "plan=$T/plans/$GIT_AGENT_ID\ntest -f $plan || exit 0\nmv $plan $plan.done\n$plan.done",
        );
        self.expect(code, &format!("git agent run {id} -m task"))
    }

    /// The files of a commit, in one line.
    #[track_caller]
    pub fn files_in(&self, commit: &str) -> String {
        self.sh(&format!("git ls-tree -r --name-only {commit} | xargs"))
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn checks_run(&self) -> usize {
        self.read("../checks").lines().count()
    }

    pub fn command(&self, script: &str) -> Command {
        // Not `sh`, which may have no `pipefail`.
        let mut command = Command::new(which::which("bash").expect("the tests need bash"));
        command
            .args(["--posix", "-e", "-o", "pipefail", "-c", script])
            .current_dir(&self.repo)
            .env_clear()
            .stdin(Stdio::null());
        command
            .env("T", &self.top)
            .env("HOME", self.top.join("home"))
            .env("TMPDIR", self.top.join("tmp"))
            .env("PATH", self.top.join("bin"));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.top)
            .env("LC_ALL", "C.UTF-8");
        command
    }

    #[must_use]
    pub fn run(&self, script: &str) -> Ran {
        let output = self.command(script).output().unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|it| String::from_utf8_lossy(&it).trim_end().to_owned());
        Ran {
            code: output.status.code().unwrap_or(KILLED),
            out,
            err,
        }
    }

    /// Runs commands that must succeed, and returns their standard output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.expect(0, script).out
    }

    #[track_caller]
    pub fn expect(&self, code: i32, script: &str) -> Ran {
        let ran = self.run(script);
        assert_eq!(ran.code, code, "\n$ {script}\n{}\n{}\n", ran.out, ran.err);
        ran
    }

    /// Runs commands whose shell must end by a signal.
    #[track_caller]
    pub fn expect_killed(&self, script: &str) {
        self.expect(KILLED, script);
    }

    /// Starts one command in the background. The child is that command itself.
    pub fn spawn(&self, command: &str) -> Child {
        self.command(&format!("exec {command} >> $T/background 2>&1"))
            .spawn()
            .unwrap()
    }

    /// Waits for a shell condition. The deadline only ends a test that would otherwise hang.
    #[track_caller]
    pub fn until(&self, condition: &str) {
        let deadline = Instant::now() + Duration::from_secs(90);
        while self.run(condition).code != 0 {
            assert!(
                Instant::now() < deadline,
                "never true: {condition}\n{}",
                self.run("cat $T/background").out
            );
            std::thread::sleep(Duration::from_millis(40));
        }
    }

    #[track_caller]
    pub fn json(&self, script: &str) -> Value {
        serde_json::from_str(&self.sh(script)).unwrap()
    }

    #[track_caller]
    pub fn job(&self, id: &str) -> Value {
        self.json(&format!("git agent show {id} --json"))
    }

    /// As `ready`, or `blocked: checks`.
    #[track_caller]
    pub fn state(&self, id: &str) -> String {
        let job = self.job(id);
        [&job["state"], &job["reason"]]
            .iter()
            .filter_map(|word| word.as_str())
            .collect::<Vec<_>>()
            .join(": ")
    }

    /// Adds a job, and commits what `edit` does in it.
    #[track_caller]
    pub fn worked(&self, id: &str, edit: &str) {
        self.sh(&format!(
            "cd \"$(git agent add {id})\"; {edit}; git add -A; git commit -qm 'work on {id}'"
        ));
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let path = self.repo.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.repo.join(path).symlink_metadata().is_ok()
    }

    /// Everything about a worktree that must survive: HEAD, the index, and each file's mode and bytes.
    pub fn fingerprint(&self, dir: &str) -> String {
        let root = self.repo.join(dir);
        let ours = |entry: &walkdir::DirEntry| {
            entry.depth() != 1
                || ![".git", ".worktrees"]
                    .iter()
                    .any(|it| entry.file_name() == *it)
        };
        let describe = |entry: walkdir::DirEntry| {
            let (path, kind) = (entry.path(), entry.file_type());
            let content = kind
                .is_file()
                .then(|| fs::read(path).unwrap().escape_ascii().to_string());
            let mode = path.symlink_metadata().unwrap().permissions().mode();
            format!(
                "{:?} {mode:o} {content:?} {:?}\n",
                path.strip_prefix(&root).unwrap(),
                fs::read_link(path).ok()
            )
        };
        let files: String = walkdir::WalkDir::new(&root)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(ours)
            .flatten()
            .map(describe)
            .collect();
        files
            + &self.sh(&format!(
                "cd '{dir}'; git rev-parse HEAD; git rev-parse --symbolic-full-name HEAD; git ls-files -s -v"
            ))
    }

    /// Does the sweeper's work now, and waits for any that is at it.
    pub fn sweep(&self) {
        self.until(
            "git agent __sweep; for dir in \"$(git rev-parse --git-common-dir)\"/git-agent/trash/*; do
                      test ! -d \"$dir\" || test -f \"$dir/pruned.json\"; done
                    test -z \"$(ls -A \"$(git rev-parse --git-common-dir)/git-agent/garbage\" 2> /dev/null)\"",
        );
    }

    /// Asserts that no job's worktree or branch is left.
    #[track_caller]
    pub fn assert_no_jobs(&self) {
        assert_eq!(
            self.sh("git worktree list --porcelain | grep -F .worktrees/ || :; git branch --list 'agent/*'"),
            ""
        );
        assert_eq!(
            self.json("git agent list --json")["jobs"],
            serde_json::json!([])
        );
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // The test may have broken or deleted the repository, and a panic here would hide its result.
        let _ = self.run("git agent stop --all || :; chmod -R u+rwx $T");
        // A sweeper may still be writing.
        let _ = (0..50).find(|_| {
            fs::remove_dir_all(&self.top)
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(20)))
                .is_ok()
        });
    }
}

#[track_caller]
pub fn has(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, words: &str) {
    assert!(
        !text.contains(words),
        "did not expect {words:?} in:\n{text}"
    );
}
