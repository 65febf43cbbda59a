//! Our commands, a user's and kills in random order, against a model of where each piece of work
//! may be. `GIT_AGENT_SEEDS` sets the number of sequences.
//!
//! A piece is a file that holds its own name: `u<n>` is the user's, and `j<job>.<n>` is a job's.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::Sandbox;

const STEPS: usize = 30;

/// Kills git-agent just before its `$KILL_AT`th call of git.
const KILLING_GIT: &str = "echo >> $T/calls
    test $(wc -l < $T/calls) != $KILL_AT || { kill -KILL $(cat $T/victim); exit 1; }
    exec $T/bin/git \"$@\"";

struct Model {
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
    fn new(seed: u64) -> Self {
        let s = Sandbox::new();
        s.script("wrap/git", KILLING_GIT);
        s.agent("code", "true");
        s.sh("git branch other\ngit config agent.base main\ngit config agent.cleanup never");
        Self {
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
        match self.random.u8(..10) {
            0..3 => self.user(),
            3..6 => self.edit_job(),
            _ => self.ours(),
        }
        self.verify();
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
        ];
        let command = format!("git-agent {} {id}", self.random.choice(verbs).unwrap());
        if self.random.u8(..3) > 0 {
            return self.act(&command);
        }
        let at = self.random.u8(2..40);
        self.act(&format!(
            ": > $T/calls; echo $$ > $T/victim; KILL_AT={at} PATH=$T/wrap:$PATH exec {command}"
        ));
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
        assert!(
            now.is_superset(&self.in_main),
            "main has lost {:?}",
            &self.in_main - &now
        );
        assert_eq!(s.sh("git status --short\ngit rev-list --count other"), "1");

        for (id, pieces) in &self.jobs {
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
                state != "merged" || pieces.is_subset(&now),
                "{id} is merged without {:?}",
                pieces - &now
            );
        }
        self.in_main = now;
    }
}

#[test]
fn nothing_removed_comes_back_and_no_work_is_lost() {
    let count = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |count| count.parse().unwrap())
    };
    let first = count("GIT_AGENT_FIRST_SEED", 0);
    for seed in first..first + count("GIT_AGENT_SEEDS", 4) {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        for _ in 0..STEPS {
            model.step();
        }
    }
}
