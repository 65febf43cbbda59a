//! git-agent beside plain git, worktrunk and workmux: `cargo bench [-- <name>...]`.
//!
//! It needs `wt`, `workmux`, `tmux` and GNU `time` on PATH, and about 15 GB in the temporary folder.
//! `project` needs `NPM_PROJECT`. `GIT_AGENT_UNDER_TEST` names another build to measure.

mod flags;
mod guard;
mod lab;
mod night;
mod peers;
mod project;
mod scale;
mod web;

use self::lab::Lab;

type Benchmark = (&'static str, fn(&Lab));

const BENCHMARKS: [Benchmark; 20] = [
    ("add", peers::add),
    ("copy", peers::copy),
    ("list", peers::list),
    ("path", peers::path),
    ("drop", peers::drop),
    ("merge", peers::merge),
    ("project", project::ten_jobs),
    ("run", peers::run),
    ("run-large", peers::run_large),
    ("guard", guard::overhead),
    ("flags", flags::cost),
    ("night", night::calm),
    ("storm", night::storm),
    ("web", web::pages),
    ("runner", scale::runner),
    ("files", scale::files),
    ("jobs", scale::jobs),
    ("queue", scale::queue),
    ("finished", scale::finished),
    ("history", scale::history),
];

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (_, benchmark) in BENCHMARKS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        benchmark(&Lab::new());
    }
}
