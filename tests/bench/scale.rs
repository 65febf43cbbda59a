//! The same commands in two repositories, `large` and `small`, that differ in one respect.

use crate::lab::{Lab, Way};

fn both(lab: &Lab, respect: &str, commands: &[(&str, &str, &str)]) {
    for (before, timed, after) in commands {
        let ways = ["large", "small"].map(|repo| Way {
            name: repo,
            repo,
            before,
            timed,
            after,
        });
        lab.compare(&format!("{respect}: {timed}"), 5, &ways);
    }
    ["large", "small"]
        .iter()
        .for_each(|repo| lab.memory(repo, "git-agent list"));
}

const LIST: (&str, &str, &str) = ("", "git agent list", "");
const COLD_LIST: (&str, &str, &str) = ("rm -rf .git/git-agent/cache", "git agent list --json", "");
const ADD: (&str, &str, &str) = (":", "git agent add new$N", "");
const DROP: (&str, &str, &str) = (":", "git agent drop new$N", "");
const MERGE: (&str, &str, &str) = (":", "git agent merge j$((N + 1))", "");

pub fn files(lab: &Lab) {
    for (repo, files) in [("large", 50_000), ("small", 5_000)] {
        lab.repository(repo, files);
        lab.jobs(repo, 6);
    }
    both(lab, "50,000 files and 5,000", &[LIST, ADD, DROP, MERGE]);
}

pub fn jobs(lab: &Lab) {
    for (repo, jobs) in [("large", 500), ("small", 50)] {
        lab.repository(repo, 25);
        lab.jobs(repo, jobs);
    }
    both(
        lab,
        "500 jobs and 50",
        &[
            LIST,
            COLD_LIST,
            ("", "git agent list --quick", ""),
            ADD,
            DROP,
        ],
    );
}

/// The finished jobs are copies of one that was really dropped, with their refs.
pub fn finished(lab: &Lab) {
    for repo in ["large", "small"] {
        lab.repository(repo, 25);
        lab.jobs(repo, 50);
    }
    lab.sh("large", r#"git agent add old; git agent drop old; work=$(git rev-parse refs/git-agent/old/1/work); cd .git/git-agent/finished
        seq -f old%g/1 5000 | xargs mkdir -p; for n in $(seq 5000); do sed "s/\"old\"/\"old$n\"/" old/1/job.json > old$n/1/job.json; done
        seq -f "create refs/git-agent/old%g/1/work $work" 5000 | git update-ref --stdin"#);
    both(lab, "5,000 finished jobs and none", &[LIST, ADD, DROP]);
}

pub fn history(lab: &Lab) {
    for (repo, commits) in [("large", 100_000), ("small", 10_000)] {
        lab.repository(repo, 25);
        lab.sh(repo, &format!(r#"seq {commits} | awk '{{ print "commit refs/heads/main\ncommitter B <b@example.com> " 1500000000 + $1 " +0000\ndata 0"
            if ($1 == 1) print "from main^0"; print "M 644 inline count\ndata <<E\n" $1 "\nE" }}' | git fast-import --quiet; git reset -q --hard"#));
        lab.jobs(repo, 20);
        lab.sh(repo, "git commit -q --allow-empty -m later");
    }
    both(
        lab,
        "100,000 commits and 10,000",
        &[COLD_LIST, ADD, DROP, MERGE],
    );
}

/// What a runner takes while an agent prints 1 GB, and while agents sleep and other jobs wait.
pub fn runner(lab: &Lab) {
    lab.repository("repo", 25);
    lab.sh(
        "repo",
        r#"git config agent.loud.command "sh -c 'touch work; yes the quick brown fox | head -c 1000000000'"
        git config agent.idle.command "sh -c 'touch work; sleep 60'"; git config agent.code idle"#,
    );
    println!("\na runner");
    lab.memory("repo", "git-agent run loud -m task --agent loud");
    let ticks = lab.sh(
        "repo",
        r#"git-agent run $(seq -f j%g 20) -m task > /dev/null 2>&1 & used() { awk '{ print $14 + $15 }' /proc/$!/stat; }
        sleep 10; before=$(used); sleep 30; echo $(($(used) - before)); git-agent stop -q --all"#,
    );
    println!(
        "  CPU time in 30 s, with 3 agents asleep and 17 jobs queued: {} ms",
        10 * ticks.trim().parse::<u32>().unwrap()
    );
}

/// Every job adds a file of its own, and there is one check.
pub fn queue(lab: &Lab) {
    lab.repository("repo", 25);
    lab.sh("", r#"git config --global agent.own.command "sh -c 'touch \$GIT_AGENT_ID'"; git config --global agent.code own; git config --global agent.check true"#);
    for count in [50, 500] {
        let clone = format!("git clone -q . $T/r{count}");
        let run = format!("cd $T/r{count}; git agent run $(seq -f j%g {count}) -m task");
        let merge = format!("cd $T/r{count}; git agent merge --all");
        for (name, before, timed) in [("run", clone.as_str(), &run), ("merge", ":", &merge)] {
            lab.compare(
                &format!("{name} of {count} jobs"),
                1,
                &[Way {
                    name,
                    repo: "repo",
                    before,
                    timed,
                    after: "",
                }],
            );
        }
    }
}
