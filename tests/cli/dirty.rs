//! `git/fast_status.rs` beside `git status`, over generated trees, attributes and settings.

use crate::harness::Sandbox;

const SETTINGS: [&str; 9] = [
    "core.autocrlf true",
    "core.autocrlf input",
    "core.fileMode false",
    "core.symlinks false",
    "core.trustCtime false",
    "core.ignoreCase true",
    "core.untrackedCache true",
    "index.version 4",
    "core.excludesFile $T/ignore",
];

const ATTRIBUTES: [&str; 5] = [
    "* text=auto",
    "*.txt eol=crlf",
    "* -text",
    "*.txt ident",
    "*.txt filter=upper",
];

const IGNORES: [&str; 6] = ["*.log", "build/", "/top", "!keep.log", "d1/**/deep", "NEW"];

const NAMES: [&str; 9] = [
    "a.txt", "b c.txt", "é.txt", "x.log", "keep.log", "top", "new", "build", "deep",
];

const FOLDERS: [&str; 6] = ["", "d1/", "d1/d2/", "d1.x/", "d1-y/", "build/"];

/// What may be done to the path `$F`. Some of them fail for some paths, which is no matter.
const EDITS: [&str; 20] = [
    "echo more >> \"$F\"",
    "echo ONE > \"$F\"",
    "echo one > \"$F\"",
    "printf 'one\\r\\n' > \"$F\"",
    ": > \"$F\"",
    "cp -p \"$F\" $T/was; echo two > \"$F\"; touch -r $T/was \"$F\"",
    "touch \"$F\"",
    "chmod +x \"$F\"",
    "chmod 600 \"$F\"",
    "rm -r \"$F\"",
    "rm -r \"$F\"; mkdir \"$F\"",
    "rm -r \"$F\"; ln -s a.txt \"$F\"",
    "mkdir -p \"$F\"",
    "mkfifo \"$F\"",
    "git add -f \"$F\"",
    "git add -N \"$F\"",
    "git rm -q --cached \"$F\"",
    "git update-index --assume-unchanged \"$F\"",
    "git update-index --skip-worktree \"$F\"",
    "git status",
];

fn any_path(random: &mut fastrand::Rng) -> String {
    format!(
        "{}{}",
        random.choice(FOLDERS).unwrap(),
        random.choice(NAMES).unwrap()
    )
}

fn some<'a>(random: &mut fastrand::Rng, all: &[&'a str]) -> Vec<&'a str> {
    all.iter()
        .copied()
        .filter(|_| random.u8(..4) == 0)
        .collect()
}

#[test]
fn a_worktree_is_dirty_exactly_when_git_says_so() {
    let seeds = std::env::var("GIT_AGENT_SEEDS").map_or(8, |count| count.parse().unwrap());
    let (mut compared, mut left_to_git) = (0, 0);
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let s = Sandbox::new();
        s.write(".gitattributes", &some(&mut random, &ATTRIBUTES).join("\n"));
        s.write(".gitignore", &some(&mut random, &IGNORES).join("\n"));
        s.write("../ignore", &some(&mut random, &IGNORES).join("\n"));
        s.sh("git config filter.upper.clean 'tr a-z A-Z'");
        for setting in some(&mut random, &SETTINGS) {
            s.sh(&format!("git config {setting}"));
        }
        for _ in 0..25 {
            // It fails where an earlier file is in the way, which leaves a tree that is as good.
            let _ = s.run(&format!(
                "F='{}'\nmkdir -p \"$(dirname \"$F\")\"\necho one > \"$F\"",
                any_path(&mut random)
            ));
        }
        // Otherwise a file that the attributes would convert differs from its blob, and git sees that
        // only during the second of its checkout.
        s.commit("git add --renormalize .");

        for number in 0..8 {
            let id = format!("j{number}");
            s.sh(&format!("git agent add {id}"));
            let mut script = format!("cd .worktrees/{id}\nset +e\n");
            for _ in 0..random.u8(..4) {
                // Nothing may open a pipe that an earlier edit has made.
                script += &format!(
                    "F='{}'\ntest -p \"$F\" || {{ {}; }}\n",
                    any_path(&mut random),
                    random.choice(EDITS).unwrap()
                );
            }
            // A random edit may not apply. The test is of whatever state results.
            let _ = s.run(&script);
            let ran = s.expect(0, &format!("git agent show {id} --json --verbose"));
            let ours: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
            let gits = s.sh(&format!("git -C .worktrees/{id} status --porcelain -uall"));
            assert_eq!(
                ours["dirty"],
                !gits.is_empty(),
                "seed {seed}\n{script}\n{gits}"
            );
            compared += 1;
            left_to_git += usize::from(ran.err.contains("git status"));
            s.sh(&format!("git agent drop {id} || :"));
        }
    }
    println!("{compared} worktrees, of which {left_to_git} were left to git");
    assert!(
        left_to_git < compared * 3 / 4,
        "the scan hardly ever answered"
    );
}
