//! The guard. Each test runs on both of Linux's back ends, and `.ci/run` runs them as root and as
//! an ordinary user. Every home, credential, socket and remote here is made up.

mod backends;
mod checks;
mod git_work;
mod hooks;
mod runaways;
mod settings;
mod setup;
mod table;

use std::ops::Deref;
use std::path::Path;

use crate::harness::{Ran, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Backend {
    Bubblewrap,
    Landlock,
}

/// A sandbox whose stages can write nothing outside their worktree but `$T/out`.
struct Guarded {
    sandbox: Sandbox,
    backend: Backend,
}

impl Deref for Guarded {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// A new repository for each back end.
fn each_backend() -> impl Iterator<Item = Guarded> {
    [Backend::Bubblewrap, Backend::Landlock]
        .into_iter()
        .map(Guarded::new)
}

impl Guarded {
    /// It lies outside `/tmp`, as most repositories do.
    fn new(backend: Backend) -> Self {
        Self::in_folder(Path::new("/var/tmp"), backend)
    }

    fn in_folder(parent: &Path, backend: Backend) -> Self {
        println!("with {backend:?}");
        let sandbox = Sandbox::empty_in(parent);
        if backend == Backend::Bubblewrap {
            sandbox.allow("bwrap");
        }
        sandbox.sh("git init -q
                    mkdir $T/out
                    git config --global --unset agent.guard
                    git config --global agent.writable $T/out
                    git config --global agent.rounds 1");
        sandbox.seed();
        Self { sandbox, backend }
    }

    /// Makes a script the code agent. It stops at its first failing command, and its prompt is kept
    /// as `$T/out/prompt`.
    fn code_agent(&self, body: &str) {
        let body = format!("set -e\ncat > $T/out/prompt\n{body}");
        self.script("bin/worker", &body);
        self.sh("git config --global agent.worker.command worker
                 git config --global agent.code worker");
    }

    /// Runs a job whose agent is `body`. The agent has to succeed, and the job to become ready.
    #[track_caller]
    fn runs(&self, id: &str, body: &str) -> Ran {
        self.code_agent(body);
        self.succeeds(id, &format!("git agent run {id} -m task"))
    }

    /// Runs a command that has to succeed, and shows the job's log if it doesn't.
    #[track_caller]
    fn succeeds(&self, id: &str, command: &str) -> Ran {
        let ran = self.run(command);
        let log = self.run(&format!("git agent logs {id}")).out;
        assert_eq!(ran.code, 0, "$ {command}\n{}\n{}\n{log}", ran.out, ran.err);
        ran
    }
}

/// The end of an agent that goes on only once the test has made `$T/out/go`.
const WAIT: &str = "touch $T/out/started\nuntil test -f $T/out/go; do sleep 0.05; done";
