//! The whole path on a real npm project: ten jobs, from `run --all --merge` to the last landing.
//!
//! `NPM_PROJECT` names a clone of the project, and npm needs its registry.

use crate::lab::{Lab, Way};

/// One install for the checks, and the checks for each job and for the merged result.
const UNAVOIDABLE: &str =
    "git worktree add -q --detach $T/plain$N-$SLOTS; cd $T/plain$N-$SLOTS; npm ci
    seq 11 | xargs -P $SLOTS -I % sh -ec 'npm run lint --if-present; npm test'";

pub fn ten_jobs(lab: &Lab) {
    let project =
        std::env::var("NPM_PROJECT").expect("NPM_PROJECT names a clone of an npm project");
    let registry = duct::cmd!("npm", "config", "get", "registry")
        .read()
        .unwrap();
    let certificates = std::env::var("NODE_EXTRA_CA_CERTS").map(|file| format!("cafile={file}\n"));
    lab.write(
        ".npmrc",
        &format!(
            "registry={registry}\n{}prefer-offline=true\naudit=false\nupdate-notifier=false\n",
            certificates.unwrap_or_default()
        ),
    );
    lab.write("agent", "echo $GIT_AGENT_ID > $GIT_AGENT_ID.txt");
    lab.sh(
        "",
        &format!(
            "git clone -q '{project}' repo; cd repo; git switch -qC main
             npm install --package-lock; git add -f package-lock.json
             git-agent init; git config --global agent.setup 'npm ci'; git add .ithyno.toml; git commit -qm 'Set up git-agent'
             git config --global agent.instant.command \"sh $T/agent\"; git config --global agent.code instant"
        ),
    );
    // Each turn has a clone of its own, and so starts with no check worktree. `add` installs in the jobs.
    let ours = Way {
        name: "git-agent",
        repo: "repo",
        before: "git clone -q . $T/ours$N; cd $T/ours$N; git-agent trust; git-agent add $(seq -f j%g 10) -m task",
        timed: "cd $T/ours$N; git-agent run --all --merge",
        after: "test $(git -C $T/ours$N ls-files 'j*.txt' | wc -l) = 10",
    };
    let plain = |name, timed| Way {
        name,
        repo: "repo",
        before: ":",
        timed,
        after: "",
    };
    let (parallel, serial) = (
        format!("export SLOTS=3; {UNAVOIDABLE}"),
        format!("export SLOTS=1; {UNAVOIDABLE}"),
    );
    lab.compare(
        "run --all --merge of ten jobs on an npm project",
        3,
        &[
            ours,
            plain("an install and 11 checks, one by one", &serial),
            plain("an install and 11 checks, three at a time", &parallel),
        ],
    );
}
