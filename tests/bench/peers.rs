//! The same work done by git-agent and by others, on 5,000 tracked files and 30,000 ignored ones.

use crate::lab::{Lab, Way};

fn way<'a>(name: &'a str, timed: &'a str) -> Way<'a> {
    Way {
        name,
        repo: "repo",
        before: "",
        timed,
        after: "",
    }
}

fn fixture(lab: &Lab) {
    lab.repository("repo", 5_000);
    lab.files("repo/node_modules", 30_000, 2_000);
}

pub fn add(lab: &Lab) {
    fixture(lab);
    let ways = [
        way("git-agent", "git agent add a$N"),
        way("git", "git worktree add $T/g$N -b g$N"),
        way(
            "git, checkout.workers=2",
            "git -c checkout.workers=2 worktree add $T/p$N -b p$N",
        ),
        way("worktrunk", "wt switch --create w$N --no-cd"),
        way(
            "workmux",
            "workmux add m$N --background --no-pane-cmds --parent-session bench",
        ),
    ];
    lab.compare(
        "add, nothing included",
        21,
        &ways.map(|way| Way { before: ":", ..way }),
    );
}

/// Copying is no command of its own here, so both tools make a worktree and then fill it.
pub fn copy(lab: &Lab) {
    fixture(lab);
    let (on, off) = (
        "echo node_modules/ > .worktreeinclude",
        "rm -f .worktreeinclude",
    );
    let switch = format!("{on}; wt switch --create c$N --no-cd");
    lab.compare(
        "copying 30,000 ignored files",
        5,
        &[
            Way {
                before: on,
                ..way("git-agent add, with them", "git agent add a$N")
            },
            Way {
                before: off,
                ..way("git-agent add, without them", "git agent add b$N")
            },
            Way {
                before: on,
                ..way(
                    "worktrunk switch and copy-ignored",
                    "wt switch --create w$N --no-cd; wt step copy-ignored --to w$N",
                )
            },
            Way {
                before: &switch,
                ..way(
                    "worktrunk copy-ignored alone",
                    "wt step copy-ignored --to c$N",
                )
            },
            Way {
                before: ":",
                ..way("cp -a", "cp -a node_modules $T/cp$N")
            },
        ],
    );
}

pub fn list(lab: &Lab) {
    fixture(lab);
    lab.jobs("repo", 50);
    lab.compare(
        "list, 50 jobs",
        9,
        &[
            way("git-agent", "git agent list"),
            Way {
                before: "rm -rf .git/git-agent/cache",
                ..way("git-agent, with nothing cached", "git agent list")
            },
            way("worktrunk", "wt list"),
            way(
                "git status in each, two at a time",
                "ls .worktrees | xargs -P 2 -I % git -C .worktrees/% status --short",
            ),
            way("find over the same files", "find .worktrees -size +1G"),
        ],
    );
    lab.memory("repo", "git-agent list");
    lab.compare(
        "list --quick, 50 jobs",
        21,
        &[
            way("git-agent", "git-agent list --quick"),
            way("workmux", "workmux list"),
        ],
    );
}

pub fn path(lab: &Lab) {
    lab.repository("repo", 100);
    lab.jobs("repo", 50);
    lab.compare(
        "path, root and completing an id",
        301,
        &[
            way(
                "git rev-parse --show-toplevel",
                "git rev-parse --show-toplevel",
            ),
            way("git-agent path", "git-agent path j7"),
            way("git-agent root --main", "git-agent root --main"),
            way(
                "completing an id",
                "git-agent __complete -- git agent merge j",
            ),
            way("git agent path, by way of git", "git agent path j7"),
        ],
    );
}

pub fn drop(lab: &Lab) {
    fixture(lab);
    let fill = |dir: &str| {
        format!(
            "cp -a node_modules {dir}; echo work > {dir}/work; git -C {dir} add work; git -C {dir} commit -qm work"
        )
    };
    let ours = format!("git agent add a$N; {}", fill(".worktrees/a$N"));
    let dirty = format!("{ours}; echo more >> .worktrees/a$N/work; touch .worktrees/a$N/new");
    let theirs = format!("wt switch --create w$N --no-cd; {}", fill("$T/repo.w$N"));
    let plain = format!("git worktree add $T/g -b g; {}", fill("$T/g"));
    lab.compare(
        "drop, with 30,000 ignored files",
        5,
        &[
            Way {
                before: &ours,
                ..way("git-agent", "git agent drop a$N")
            },
            Way {
                before: &dirty,
                ..way("git-agent, with uncommitted changes", "git agent drop a$N")
            },
            Way {
                before: &theirs,
                ..way("worktrunk", "wt remove --force -D w$N")
            },
            Way {
                before: &plain,
                ..way("git", "git worktree remove --force $T/g; git branch -D g")
            },
        ],
    );
}

pub fn merge(lab: &Lab) {
    fixture(lab);
    lab.sh("repo", "git config agent.check 'sleep 1'; mkdir -p $T/.config/worktrunk; echo 'pre-merge = \"sleep 1\"' > $T/.config/worktrunk/config.toml");
    let work = |make: &str, dir: &str| {
        format!(
            "for n in $(seq 16); do {make}; (cd {dir}; echo $n > ${{PWD##*[./]}}; git add -A; git commit -qm work); done"
        )
    };
    let ours = work("git agent add a$N-$n", ".worktrees/a$N-$n");
    let theirs = work("wt switch --create w$N-$n --no-cd", "$T/repo.w$N-$n");
    lab.compare(
        "merge of 16 jobs, with a check of 1 s and cleanup",
        3,
        &[
            Way {
                before: &ours,
                ..way("git-agent", "git agent merge $(seq -f a$N-%g 16)")
            },
            Way {
                before: &theirs,
                ..way(
                    "worktrunk",
                    "for n in $(seq 16); do wt -C $T/repo.w$N-$n merge --yes; done",
                )
            },
        ],
    );
}

pub fn run(lab: &Lab) {
    hundred_jobs(lab, 100, 5);
}

/// One turn of this writes 10 GB.
pub fn run_large(lab: &Lab) {
    hundred_jobs(lab, 5_000, 1);
}

fn hundred_jobs(lab: &Lab, files: usize, turns: usize) {
    lab.repository("repo", files);
    lab.sh("repo", "git config --global agent.touch.command 'touch work'; git config --global agent.code touch");
    let ours = "cd $T/ours$N; git agent run $(seq -f j%g 100) -m task";
    let plain =
        "cd $T/plain$N; for n in $(seq 100); do git worktree add -q .worktrees/j$n -b agent/j$n
        (cd .worktrees/j$n; touch work; git add -A; git commit -qm task); done";
    lab.compare(
        &format!("run of 100 jobs, {files} files"),
        turns,
        &[
            Way {
                before: "git clone -q . $T/ours$N",
                ..way("git-agent", ours)
            },
            Way {
                before: "git clone -q . $T/plain$N",
                ..way("a shell loop", plain)
            },
        ],
    );
}
