//! Random commands and edits, against a model of where each piece of work must be.

use std::collections::BTreeMap;

use crate::harness::Sandbox;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Kind {
    Committed,
    Staged,
    Untracked,
    Ignored,
}

#[derive(Default)]
struct Job {
    live: bool,
    /// Each piece of work is a file that holds its own name.
    pieces: Vec<(String, Kind)>,
}

#[derive(Default)]
struct Model {
    jobs: BTreeMap<String, Job>,
    in_base: Vec<String>,
    users: Vec<String>,
}

impl Model {
    fn step(&mut self, s: &Sandbox, random: &mut fastrand::Rng, serial: usize) {
        let id = format!("j{}", random.u8(..3));
        let known = self.jobs.contains_key(&id);
        let job = self.jobs.entry(id.clone()).or_default();
        let script = match (job.live, random.u8(..12)) {
            (_, 0) => {
                self.users.push(format!("user{serial}"));
                format!("echo user{serial} > user{serial}; {}", if random.bool() { "git add user*" } else { ":" })
            }
            (_, 1) => {
                "git agent gc --dry-run; git reflog expire --expire=now --all; git agent __sweep; git gc -q --prune=now"
                    .to_owned()
            }
            (false, _) => {
                job.live = true;
                format!("git agent {} {id}", if known { "restore" } else { "add" })
            }
            (true, 2 | 3) => {
                job.live = false;
                format!("git agent drop {id}")
            }
            (true, 4 | 5)
                if job.pieces.iter().any(|(name, kind)| *kind != Kind::Ignored && !self.in_base.contains(name)) =>
            {
                job.live = false;
                self.in_base
                    .extend(job.pieces.iter().filter(|(_, kind)| *kind != Kind::Ignored).map(|(name, _)| name.clone()));
                format!("git agent {} {id}", random.choice(["merge", "merge --squash", "archive"]).unwrap())
            }
            (true, _) => {
                let kind = random.choice([Kind::Committed, Kind::Staged, Kind::Untracked, Kind::Ignored]).unwrap();
                let name = format!("piece{serial}{}", if kind == Kind::Ignored { ".db" } else { "" });
                let record = match kind {
                    Kind::Committed => format!("git add {name}; git commit -qm {name} {name}"),
                    Kind::Staged => format!("git add {name}"),
                    Kind::Untracked | Kind::Ignored => ":".to_owned(),
                };
                job.pieces.push((name.clone(), kind));
                format!("cd .worktrees/{id}; echo {name} > {name}; {record}")
            }
        };
        if !known && !job.live {
            self.jobs.remove(&id);
        }
        println!("{script}");
        let users_view = || s.sh("git status --short");
        let before = users_view();
        s.sweep();
        s.sh(&script);
        assert!(
            script.contains("user") || users_view() == before,
            "the user's status changed"
        );
    }

    fn verify(&self, s: &Sandbox) {
        let holds =
            |dir: &str, name: &String| assert_eq!(s.read(&format!("{dir}/{name}")).trim(), name);
        self.users
            .iter()
            .chain(&self.in_base)
            .for_each(|name| holds(".", name));
        for (id, job) in &self.jobs {
            assert_eq!(s.exists(&format!(".worktrees/{id}")), job.live, "{id}");
            job.pieces
                .iter()
                .filter(|_| job.live)
                .for_each(|(name, _)| holds(&format!(".worktrees/{id}"), name));
        }
    }
}

#[test]
fn every_piece_of_work_is_in_a_worktree_in_the_base_or_restorable() {
    for seed in 0..4 {
        println!("seed {seed}");
        let (s, mut model, mut random) = (
            Sandbox::new(),
            Model::default(),
            fastrand::Rng::with_seed(seed),
        );
        for serial in 0..50 {
            model.step(&s, &mut random, serial);
            model.verify(&s);
        }
        for (id, job) in model.jobs.iter_mut().filter(|(_, job)| !job.live) {
            s.sh(&format!("git agent restore {id}"));
            job.live = true;
        }
        model.verify(&s);
    }
}
