//! Our commands, a user's and kills in random order, against a model of where each piece of work
//! may be. `GIT_AGENT_SEEDS` sets the number of sequences.
//!
//! A piece is a file that holds its own name: `u<n>` is the user's or a colleague's, and `j<job>.<n>`
//! is a job's. A follow-up asks the agent for one piece. Every third seed has a remote base.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::Sandbox;

const STEPS: usize = 40;

/// Kills git-agent just before its `$KILL_AT`th call of git.
const KILLING_GIT: &str = "echo >> $T/calls
    test $(wc -l < $T/calls) != $KILL_AT || { kill -KILL $(cat $T/victim); exit 1; }
    exec $T/bin/git \"$@\"";

/// Writes each piece that a follow-up asks for, once.
const AGENT: &str = "for piece in $(grep -o 'write j[0-9.]*' $PROMPT | cut -c 7-); do
        test -e $T/written.$piece || { echo $piece > $piece; touch $T/written.$piece; }
    done";

/// How a command is cut short.
#[derive(Clone, Copy)]
enum Crash {
    /// Only git-agent itself dies.
    Kill,
    /// Everything that it started dies with it.
    Reboot,
}

struct Model {
    crash: Crash,
    has_remote_base: bool,
    /// The pieces that follow-ups asked for and that are not written yet, with their jobs.
    asked: BTreeMap<String, String>,
    /// The job that the current step reverts.
    reverting: Option<String>,
    /// What `revert` has taken out of main.
    undone: BTreeSet<String>,
    s: Sandbox,
    random: fastrand::Rng,
    serial: usize,
    /// The pieces of each job that has been made.
    jobs: BTreeMap<String, BTreeSet<String>>,
    /// What main had after the last step.
    in_main: BTreeSet<String>,
    /// What the user has taken out of main's history.
    removed: BTreeSet<String>,
}

impl Model {
    fn new(seed: u64, crash: Crash) -> Self {
        let has_remote_base = seed % 3 == 2;
        let s = if has_remote_base {
            Sandbox::cloned()
        } else {
            Sandbox::new()
        };
        if let Crash::Reboot = crash {
            s.allow_reboots();
        }
        s.script("wrap/git", KILLING_GIT);
        s.agent("code", AGENT);
        s.sh("git branch other\ngit config agent.base main\ngit config agent.cleanup never");
        if has_remote_base {
            s.sh("git config agent.base origin/main; git clone -q $T/remote $T/colleague");
        }
        Self {
            crash,
            has_remote_base,
            asked: BTreeMap::new(),
            reverting: None,
            undone: BTreeSet::new(),
            s,
            random: fastrand::Rng::with_seed(seed),
            serial: 0,
            jobs: BTreeMap::new(),
            in_main: BTreeSet::new(),
            removed: BTreeSet::new(),
        }
    }

    fn pieces(&self, command: &str) -> BTreeSet<String> {
        let is_piece = |name: &&str| name.starts_with(['u', 'j']);
        self.s
            .sh(command)
            .lines()
            .filter(is_piece)
            .map(String::from)
            .collect()
    }

    fn act(&self, script: &str) {
        println!("$ {script}");
        let ran = self.s.run(script);
        println!("{}\n{}", ran.out, ran.err);
    }

    fn step(&mut self) {
        self.serial += 1;
        self.reverting = None;
        match self.random.u8(..16) {
            0..3 if self.has_remote_base => self.user_with_colleague(),
            0..3 => self.user(),
            3..7 => self.edit_job(),
            7 => self.land_by_plain_git(),
            8 | 9 => self.tell(),
            _ => self.ours(),
        }
        self.verify_follow_ups();
        self.verify();
    }

    /// On a shared branch nobody rewrites history.
    fn user_with_colleague(&mut self) {
        let piece = format!("u{}", self.serial);
        let commit = format!("echo {piece} > {piece}; git add {piece}; git commit -qm {piece}");
        let pull = "git pull -q --no-rebase --no-edit origin main";
        let script = match self.random.u8(..3) {
            0 => commit,
            1 => format!("{pull} || git merge --abort; git push -q origin main"),
            _ => format!("(cd $T/colleague; {pull}; {commit}; git push -q); git fetch -q"),
        };
        self.act(&script);
        self.in_main = self.pieces("git ls-tree --name-only main");
    }

    /// The user lands a job's branch as it is, as a forge does with a pull request.
    fn land_by_plain_git(&mut self) {
        let id = self.any_job();
        let merge = match self.random.u8(..3) {
            0 => format!("git merge -q --no-edit agent/{id}"),
            1 => format!("git merge -q --no-edit --no-ff agent/{id}"),
            _ => format!("git merge -q --squash agent/{id} && git commit -qm 'Land {id}'"),
        };
        self.act(&format!(
            "git switch -q main; {merge} || git reset -q --hard"
        ));
        // What the user's own merge brings back or takes away is their doing.
        let ever_in_main = self.pieces("git log --full-history -m --format= --name-only main");
        self.removed = &self.removed - &ever_in_main;
        self.in_main = self.pieces("git ls-tree --name-only main");
    }

    fn tell(&mut self) {
        let id = self.any_job();
        let piece = format!("{id}.{}", self.serial);
        let command = format!("git agent tell {id} -m 'write {piece}'");
        println!("$ {command}");
        if self.s.run(&command).code == 0 {
            self.asked.insert(piece, id);
        }
    }

    /// Every follow-up is either done, or shown as open on a job that doesn't look finished.
    fn verify_follow_ups(&mut self) {
        for (piece, id) in self.asked.clone() {
            if self.s.exists(&format!("../written.{piece}")) {
                self.asked.remove(&piece);
                self.jobs.get_mut(&id).unwrap().insert(piece);
                continue;
            }
            let job = self.s.job(&id);
            let text = format!("write {piece}");
            let mut follow_ups = job["follow_ups"].as_array().unwrap().iter();
            assert!(
                follow_ups.any(|shown| shown["text"] == text && shown["state"] == "open"),
                "the follow-up for {piece} is neither done nor open: {job}"
            );
            assert!(
                job["state"] != "merged" && job["state"] != "ready",
                "{id} is {} without {piece}",
                job["state"]
            );
        }
    }

    /// The user rewrites only commits of their own at the top of main, or takes back a landing.
    fn user(&mut self) {
        let piece = format!("u{}", self.serial);
        let write = format!("echo {piece} > {piece}; git add {piece}");
        let subjects = self.s.sh("git log -2 --first-parent --format=%s main");
        let own = subjects
            .lines()
            .take_while(|subject| subject.starts_with('u'))
            .count();
        let script = match self.random.u8(..9) {
            0 if own > 0 => {
                let remove = "git rm -q $(git show --format= --name-only)";
                format!("{remove}; {write}; git commit -q --amend -m {piece}")
            }
            1 | 2 if subjects.lines().count() > 1 => "git reset -q --hard HEAD~".to_owned(),
            3 if own > 1 => "git rebase -q --onto HEAD~2 HEAD~".to_owned(),
            4 => return self.act("git switch -q other || git switch -q main"),
            5 => format!("{write}; git stash -q"),
            6 => "git reflog expire --expire=now main; git gc -q --prune=now".to_owned(),
            _ => format!("{write}; git commit -qm {piece}"),
        };
        self.act(&format!("git switch -q main; {script}"));
        let now = self.pieces("git ls-tree --name-only main");
        self.removed.extend(
            self.in_main
                .difference(&now)
                .filter(|piece| piece.starts_with('u'))
                .cloned(),
        );
        self.in_main = now;
    }

    fn any_job(&mut self) -> String {
        format!("j{}", self.random.u8(..3))
    }

    fn edit_job(&mut self) {
        let id = self.any_job();
        if !self.jobs.contains_key(&id) {
            let other = self.any_job();
            let after = if self.jobs.contains_key(&other) && self.s.state(&other) != "dropped" {
                format!("--after {other}")
            } else {
                String::new()
            };
            self.s.sh(&format!("git agent add {id} -m task {after}"));
            println!("$ git agent add {id} {after}");
            self.jobs.insert(id.clone(), BTreeSet::new());
        }
        if !self.s.exists(&format!(".worktrees/{id}")) {
            return;
        }
        let piece = format!("{id}.{}", self.serial);
        let is_own = self
            .s
            .sh(&format!("git log -1 --format=%s agent/{id}"))
            .starts_with(&id);
        let then = match self.random.u8(..5) {
            0 => ":".to_owned(),
            1 if is_own => "git add -A; git commit -q --amend --no-edit".to_owned(),
            2 => format!(
                "git add -A; git commit -qm {piece}; git merge -q --no-edit main || git merge --abort"
            ),
            _ => format!("git add -A; git commit -qm {piece}"),
        };
        self.act(&format!(
            "cd .worktrees/{id}; echo {piece} > {piece}; {then}"
        ));
        self.jobs.get_mut(&id).unwrap().insert(piece);
    }

    fn ours(&mut self) {
        let id = self.any_job();
        let verbs = [
            "run",
            "run --merge",
            "merge",
            "merge",
            "merge --squash",
            "drop",
            "restore",
            "restore",
            "revert",
            "revert",
        ];
        let verb = self.random.choice(verbs).unwrap();
        self.reverting = (verb == "revert").then(|| id.clone());
        let command = format!("git-agent {verb} {id}");
        if self.random.u8(..3) > 0 {
            return self.act(&command);
        }
        let at = self.random.usize(2..60);
        match self.crash {
            Crash::Kill => self.act(&format!(
                ": > $T/calls; echo $$ > $T/victim; KILL_AT={at} PATH=$T/wrap:$PATH exec {command}"
            )),
            Crash::Reboot => {
                println!("$ {command} # reboot at {at}");
                self.s.reboot_during(&command, at);
            }
        }
        self.s.until("git agent list > $T/listing; test -z \"$(ls .git/git-agent/pending)\"; not grep -qE 'running|queued' $T/listing");
    }

    fn verify(&mut self) {
        let s = &self.s;
        let ever_in_main = self.pieces("git log --full-history -m --format= --name-only main");
        assert!(
            ever_in_main.is_disjoint(&self.removed),
            "what the user removed is back: {:?}",
            &ever_in_main & &self.removed
        );
        let now = self.pieces("git ls-tree --name-only main");
        // Nobody else's change is ever undone: main loses only the pieces of the job being reverted.
        let lost = &self.in_main - &now;
        let may_go = self.reverting.as_ref().and_then(|id| self.jobs.get(id));
        assert!(
            lost.is_subset(may_go.unwrap_or(&BTreeSet::new())),
            "main has lost {lost:?}"
        );
        self.undone.extend(lost);
        assert_eq!(s.sh("git status --short\ngit rev-list --count other"), "1");

        let base = if self.has_remote_base {
            "origin/main"
        } else {
            "main"
        };
        let in_base = self.pieces(&format!("git ls-tree --name-only {base}"));
        for (id, pieces) in &self.jobs {
            let pieces = &(pieces - &self.undone);
            let state = s.state(id);
            let held = if state == "dropped" {
                self.pieces(&format!(
                    "git ls-tree --name-only refs/git-agent/{id}/1/work"
                ))
            } else {
                self.pieces(&format!("ls .worktrees/{id}"))
            };
            let missing = &(pieces - &held) - &now;
            assert!(
                missing.is_empty(),
                "{id} is {state}, and has lost {missing:?}"
            );
            assert!(
                state != "merged" || pieces.is_subset(&(&now | &in_base)),
                "{id} is merged without {:?}",
                pieces - &now
            );
        }
        self.in_main = now;
    }
}

#[test]
fn nothing_removed_comes_back_and_no_work_is_lost() {
    run_sequences(Crash::Kill);
}

#[test]
#[ignore = "needs util-linux"]
fn the_same_holds_across_reboots() {
    run_sequences(Crash::Reboot);
}

fn run_sequences(crash: Crash) {
    let count = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |count| count.parse().unwrap())
    };
    let first = count("GIT_AGENT_FIRST_SEED", 0);
    for seed in first..first + count("GIT_AGENT_SEEDS", 3) {
        println!("seed {seed}");
        let mut model = Model::new(seed, crash);
        for _ in 0..STEPS {
            model.step();
        }
    }
}
