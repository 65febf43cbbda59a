//! Fixtures, and timing commands that take turns.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A temporary folder, `$T`, with a HOME of its own.
pub struct Lab(tempfile::TempDir);

/// One way to do the work. Each command starts in the repository `repo`, with `$N` set to the turn.
#[derive(Clone, Copy, Default)]
pub struct Way<'a> {
    pub name: &'a str,
    pub repo: &'a str,
    pub before: &'a str,
    pub timed: &'a str,
    pub after: &'a str,
}

impl Lab {
    pub fn new() -> Self {
        // The default name is that of a hidden folder, under which Express's tests fail.
        let lab = Self(tempfile::TempDir::with_prefix("git-agent-bench").unwrap());
        lab.sh(
            "",
            "git config --global user.name Bench; git config --global user.email bench@example.com
                    git config --global init.defaultBranch main; git config --global gc.auto 0
                    git config --global agent.writable $T; git config --global agent.checkDir $T/pool
                    mkdir -p .config/workmux; echo 'nerdfont: false' > .config/workmux/config.yaml
                    tmux new -d -s bench > /dev/null 2>&1",
        );
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, repo: &str, script: &str, turn: usize) -> Command {
        // A shell would cost as much as the quickest commands do.
        let is_simple =
            script.starts_with("git") && !script.contains(['$', ';', '\'', '|', '>', '\n']);
        let words: Vec<_> = if is_simple {
            script.split(' ').collect()
        } else {
            vec!["sh", "-ec", script]
        };
        let ours = std::env::var("GIT_AGENT_UNDER_TEST")
            .unwrap_or(env!("CARGO_BIN_EXE_git-agent").to_owned());
        let our_folder = Path::new(&ours).parent().unwrap();
        let path = format!(
            "{}:{}",
            our_folder.display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(which::which_in(words[0], Some(&path), "/").unwrap());
        command
            .args(&words[1..])
            .current_dir(self.path(repo))
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("PATH", path)
            .env("N", turn.to_string());
        command.envs(["T", "HOME", "TMUX_TMPDIR"].map(|name| (name, self.0.path())));
        command
    }

    /// Starts one plain command. The child is that command itself.
    pub fn spawn(&self, repo: &str, command: &str) -> Child {
        self.command(repo, command, 0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn count_lines(&self, name: &str) -> usize {
        fs::read_to_string(self.path(name)).unwrap().lines().count()
    }

    fn run(&self, repo: &str, script: &str, turn: usize) -> (Duration, String) {
        // A file, since a pipe would stay open for as long as any background process lives.
        let said = fs::File::create(self.path("said")).unwrap();
        let mut command = self.command(repo, script, turn);
        command.stderr(said.try_clone().unwrap()).stdout(said);
        let started = Instant::now();
        let (status, took) = (command.status().unwrap(), started.elapsed());
        let said = fs::read_to_string(self.path("said")).unwrap();
        assert!(status.success(), "{script}\n{said}");
        (took, said)
    }

    pub fn sh(&self, repo: &str, script: &str) -> String {
        self.run(repo, script, 0).1
    }

    /// Fills a folder with files of about `size` bytes of words, twenty-five to a subfolder.
    pub fn files(&self, dir: &str, count: usize, size: usize) {
        let mut random = fastrand::Rng::with_seed(1);
        let words: Vec<String> = (0..2000)
            .map(|_| {
                (0..random.usize(2..10))
                    .map(|_| random.lowercase())
                    .collect()
            })
            .collect();
        for at in 0..count {
            let path = self
                .path(dir)
                .join(format!("d{}/d{}/f{at}.txt", at / 500, at / 25));
            let line = |_| {
                (0..8)
                    .map(|_| &*words[random.usize(..2000)])
                    .collect::<Vec<_>>()
                    .join(" ")
                    + "\n"
            };
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, (0..size / 52).map(line).collect::<String>()).unwrap();
        }
    }

    /// A packed repository of files of 10 kB.
    pub fn repository(&self, name: &str, files: usize) {
        self.files(name, files, 10_000);
        self.sh(name, "echo node_modules/ > .gitignore; git init -q; git add -A; git commit -qm first; git gc -q; sleep 1; git status");
    }

    /// Adds the jobs `j1` and up, each with a commit. Every fifth also edits a file that they share.
    pub fn jobs(&self, repo: &str, count: usize) {
        self.sh(repo, &format!("git-agent add $(seq -f j%g {count}); for n in $(seq {count}); do (cd .worktrees/j$n
            echo $n > job$n; [ $((n % 5)) != 0 ] || echo $n >> d0/d0/f$((n / 50)).txt; git add -A; git commit -qm work); done"));
    }

    /// Prints each way's median time, and the first way's as a share of it.
    pub fn compare(&self, title: &str, turns: usize, ways: &[Way]) {
        let mut times = vec![Vec::new(); ways.len()];
        for turn in 0..turns {
            // Each turn begins with another way.
            for step in 0..ways.len() {
                let way = (turn + step) % ways.len();
                times[way].push(self.time(ways[way], turn));
            }
        }
        println!("\n{title} (median of {turns})");
        times.iter_mut().for_each(|times| times.sort());
        for (way, own) in ways.iter().zip(&times) {
            let (median, first) = (
                own[turns / 2].as_secs_f64(),
                times[0][turns / 2].as_secs_f64(),
            );
            println!(
                "  {:<44} {:>10.1} ms   first/this {:.2}",
                way.name,
                median * 1e3,
                first / median
            );
        }
    }

    fn time(&self, way: Way, turn: usize) -> Duration {
        if !way.before.is_empty() || !way.after.is_empty() {
            self.run(way.repo, way.before, turn);
            self.settle();
        }
        let (took, _) = self.run(way.repo, way.timed, turn);
        self.run(way.repo, way.after, turn);
        took
    }

    /// Waits for the deleting that git-agent and worktrunk do in the background, and for the disk.
    fn settle(&self) {
        self.sh(
            "",
            "while pgrep -f '^git-agent __sweep|^rm -rf' > /dev/null; do sleep 0.1; done; sync",
        );
    }

    pub fn memory(&self, repo: &str, command: &str) {
        let kilobytes = self.sh(
            repo,
            &format!("env time -o $T/peak -f %M {command} > /dev/null 2>&1; cat $T/peak"),
        );
        println!(
            "  peak memory of '{command}' in {repo}: {:.1} MB",
            kilobytes.trim().parse::<f64>().unwrap() / 1024.0
        );
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.settle();
        self.sh("", "tmux kill-server");
    }
}
