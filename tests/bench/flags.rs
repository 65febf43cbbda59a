//! What flags cost, for a job that changes 20 files of this project's own source and tests.

use crate::lab::{Lab, Way};

pub fn cost(lab: &Lab) {
    let source = env!("CARGO_MANIFEST_DIR");
    lab.sh(
        "",
        &format!(
            r#"mkdir repo; cp -R '{source}/src' '{source}/tests' repo; cd repo; git init -q; git add -A; git commit -qm first
            git agent add empty twenty; cd .worktrees/empty; touch file; git add -A; git commit -qm work; cd ../twenty
            for file in $(ls -S src/*/*.rs | head -n 14) $(ls -S tests/cli/*.rs | head -n 6); do
              sed -i '20d; $a fn added(n: u8) -> u8 {{ if n == 97 {{ 25 }} else {{ 0 }} }}' $file
            done; git commit -qam work"#
        ),
    );
    // `--dry-run` works the flags out afresh, and runs no check.
    let commands =
        ["twenty", "empty"].map(|job| format!("git-agent merge {job} --dry-run --force"));
    let ways = [
        ("the 20 largest files", &commands[0]),
        ("one empty file", &commands[1]),
    ];
    let ways = ways.map(|(name, timed)| Way {
        name,
        repo: "repo",
        timed,
        ..Way::default()
    });
    lab.compare("merge --dry-run", 21, &ways);
}
