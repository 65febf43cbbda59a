//! A night of 100 jobs with script agents: what lands, when, and for how many agent calls.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::lab::Lab;

const JOBS: usize = 100;
const FILES: usize = 40;
/// These few of the files get four jobs in ten.
const HOT_FILES: usize = 4;
/// The runner is killed when this many agents have been called.
const KILL_AFTER_CALLS: usize = 45;
const RUN: &str = "git-agent -q run --all --merge -j 6";

/// Its task is in `$T/plan/<id>`: a kind of job, a file, seconds to work for, and a name to claim.
/// Every job adds its line at the end of its file, so two that overlap in time conflict.
const AGENT: &str = r#"#!/bin/sh
prompt=$(cat)
if [ -e "$T/outage" ]; then echo 'No route to the service'; elif [ -e "$T/limit" ]; then echo 8s; fi > "$T/why.$GIT_AGENT_ID"
if [ -s "$T/why.$GIT_AGENT_ID" ]; then
	echo >> "$T/refused"
	exec cp "$T/why.$GIT_AGENT_ID" "$GIT_AGENT_OUTBOX/unavailable.txt"
fi
echo "$GIT_AGENT_ID" >> "$T/calls"
read -r kind file seconds claim < "$T/plan/$GIT_AGENT_ID"
sleep "$seconds"
case $kind in
hang) sleep 600 ;;
crash) exit 3 ;;
ask) echo 'Which way?' > "$GIT_AGENT_OUTBOX/question.md"; exit ;;
fail) date +%N > "broken.$GIT_AGENT_ID" ;;
clash) case $prompt in
	*'claimed twice'*) rm -f "claim.$claim.$GIT_AGENT_ID" ;;
	*) touch "claim.$claim.$GIT_AGENT_ID" ;;
	esac ;;
esac
sed -i '/^[<=>]\{7\}/d' "$file"
grep -qx "$GIT_AGENT_ID" "$file" || echo "$GIT_AGENT_ID" >> "$file"
"#;

const CHECK: &str = r#"#!/bin/sh
! ls | grep '^broken' || exit 1
! grep '^[<=>]\{7\}' file* || exit 1
twice=$(ls | grep '^claim' | cut -d. -f2 | uniq -d)
[ -z "$twice" ] || { echo "$twice is claimed twice"; exit 1; }
"#;

/// In a storm, one run of the check in twelve fails for no reason. They are drawn from a seeded list.
const FLAKE: &str = r#"! grep -qx "$(wc -l < "$T/checks")" "$T/flakes""#;

/// In a storm, each of these files is there for a while, once this many agents have been called.
const TROUBLES: [(&str, usize, Duration); 2] = [
    ("outage", 25, Duration::from_secs(10)),
    ("limit", 80, Duration::from_secs(6)),
];

#[derive(Clone, Copy, PartialEq)]
enum Weather {
    Calm,
    Storm,
}

fn kind_of(number: usize) -> &'static str {
    match number {
        7 | 57 => "hang",
        17 | 67 => "crash",
        27 | 77 => "ask",
        37 | 87 => "fail",
        // The two of a pair are next to each other in the queue, and so run at the same time.
        _ if matches!(number % 20, 3 | 4) => "clash",
        _ => "plain",
    }
}

fn is_sound(number: usize) -> bool {
    matches!(kind_of(number), "plain" | "clash")
}

fn prepare(lab: &Lab, weather: Weather) {
    let mut draws = fastrand::Rng::with_seed(14);
    let flakes = (1..2000).filter(|_| weather == Weather::Storm && draws.u8(..12) == 0);
    lab.write(
        "flakes",
        &flakes.map(|run| format!("{run}\n")).collect::<String>(),
    );
    lab.write("flake", FLAKE);
    lab.write("refused", "");
    lab.write("agent", AGENT);
    lab.write("check", CHECK);
    lab.write("calls", "");
    lab.write("repo/README", "");
    lab.sh(
        "repo",
        &format!(
            "for n in $(seq {FILES}); do seq 5 > file$n; done
         git init -q
         git add -A
         git commit -qm first
         git config agent.script.command \"sh $T/agent\"
         git config agent.code script
         git config agent.timeout 8s
         git config agent.check 'echo >> $T/checks; sleep 0.2; sh $T/flake && sh $T/check'"
        ),
    );
    lab.write(
        "repo/.git/hooks/post-merge",
        "#!/bin/sh\n[ \"$PWD\" != \"$T/repo\" ] || touch \"$T/landed\"\n",
    );
    lab.sh("repo", "chmod +x .git/hooks/post-merge");

    let mut random = fastrand::Rng::with_seed(11);
    for number in 1..=JOBS {
        let file = if random.u8(..10) < 4 {
            random.usize(1..=HOT_FILES)
        } else {
            random.usize(HOT_FILES + 1..=FILES)
        };
        let seconds = 0.5 + 2.0 * random.f64();
        let plan = format!(
            "{} file{file} {seconds:.2} name{}\n",
            kind_of(number),
            number / 20
        );
        lab.write(&format!("plan/j{number}"), &plan);
        let mut add = format!("git-agent add j{number} -m task");
        if number.is_multiple_of(10) {
            add += &format!(" --after j{}", number - 5);
        }
        lab.sh("repo", &add);
    }
}

pub fn calm(lab: &Lab) {
    night(lab, Weather::Calm);
}

pub fn storm(lab: &Lab) {
    night(lab, Weather::Storm);
}

fn night(lab: &Lab, weather: Weather) {
    prepare(lab, weather);
    let mut troubles_began = [None; TROUBLES.len()];
    let started = Instant::now();
    let mut first_landing = None;
    let mut was_killed = false;
    let mut runner = lab.spawn("repo", RUN);
    while runner.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
        if first_landing.is_none() && lab.path("landed").exists() {
            first_landing = Some(started.elapsed());
        }
        for ((name, after_calls, length), began) in TROUBLES.iter().zip(&mut troubles_began) {
            if weather == Weather::Storm
                && began.is_none()
                && lab.count_lines("calls") >= *after_calls
            {
                lab.write(name, "");
                *began = Some(Instant::now());
            }
            if began.is_some_and(|began| began.elapsed() > *length) {
                let _ = std::fs::remove_file(lab.path(name));
            }
        }
        if !was_killed && lab.count_lines("calls") >= KILL_AFTER_CALLS {
            runner.kill().unwrap();
            runner.wait().unwrap();
            was_killed = true;
            runner = lab.spawn("repo", RUN);
        }
    }
    let took = started.elapsed().as_secs_f64();
    let first_landing = first_landing.expect("nothing landed").as_secs_f64();

    assert_base_always_passed(lab);
    let landed = assert_states_match_base(lab);
    println!("\na night of {JOBS} jobs, in {took:.0} s");
    println!(
        "  landed          {landed} of {} sound ones",
        (1..=JOBS).filter(|&number| is_sound(number)).count()
    );
    println!("  agent calls     {}", lab.count_lines("calls"));
    println!("  refused calls   {}", lab.count_lines("refused"));
    println!("  check runs      {}", lab.count_lines("checks"));
    println!(
        "  first landing   after {first_landing:.1} s, {:.0}% of the run",
        100.0 * first_landing / took
    );
}

/// At every commit that the base ever moved to.
fn assert_base_always_passed(lab: &Lab) {
    lab.sh(
        "repo",
        "git clone -q . $T/fresh
         for commit in $(git log --walk-reflogs --format=%H main); do
             git -C $T/fresh checkout -q $commit
             (cd $T/fresh && sh $T/check)
         done",
    );
}

/// Returns how many jobs have landed.
fn assert_states_match_base(lab: &Lab) -> usize {
    let listing: Value =
        serde_json::from_str(&lab.sh("repo", "git-agent list --all --json")).unwrap();
    let mut states = HashMap::new();
    for job in listing["jobs"].as_array().unwrap() {
        states.insert(job["id"].as_str().unwrap(), job["state"].as_str().unwrap());
    }
    let in_base = lab.sh("repo", "cat $T/repo/file*");
    let mut landed = 0;
    for number in 1..=JOBS {
        let id = format!("j{number}");
        let state = states[id.as_str()];
        let is_in_base = in_base.lines().any(|line| line == id);
        assert_eq!(state == "merged", is_in_base, "{id} is {state}");
        assert!(
            is_sound(number) || !is_in_base,
            "{id} is hopeless, and has landed"
        );
        landed += usize::from(is_in_base);
        if is_sound(number) && !is_in_base {
            println!("{}", lab.sh("repo", &format!("git-agent show {id}")));
        }
    }
    landed
}
