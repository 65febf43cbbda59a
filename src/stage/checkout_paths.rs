//! Rewriting paths into the user's checkout so that they point into a worktree.
//!
//! The user's environment is set up for their own checkout. Left unchanged, it would make a job's
//! checks run that checkout's code. So a path into the checkout, in any variable, becomes the same
//! path in the worktree, whether or not that path exists.

use std::collections::BTreeSet;
use std::env::split_paths;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::files;
use crate::git::Repo;
use crate::process::Env;

/// Name prefixes of the variables that are never rewritten, because they say where git, an agent's
/// client or the user's tools keep their own settings.
const EXEMPT_VARIABLE_PREFIXES: [&str; 8] = [
    "CLAUDE_",
    "CODEX_",
    "GEMINI_",
    "GIT_",
    "HOME",
    "OPENCODE_",
    "SLURM_",
    "XDG_",
];

/// The bytes that can delimit a path within a variable's value.
const SEPARATORS: &[u8] = b":;,= \t\r\n\"'()[]{}?";

/// Rewrites each path into the user's checkout, in the values of `env`, to the same path under
/// `root`. Paths inside one of `kept`, `root` or the checkout's `.git` are left unchanged.
pub(super) fn rewrite_variables(env: &mut Env, repo: &Repo, root: &Path, kept: &[PathBuf]) {
    let mut spellings = BTreeSet::from_iter(users_checkouts(repo).into_iter().map(Path::to_owned));
    for entry in env.entries().flat_map(|(_, value)| split_paths(value)) {
        spellings.extend(enclosing_checkout(repo, &entry).map(Path::to_owned));
    }
    let mut rewritten = Vec::new();
    for (name, value) in env.entries() {
        let is_exempt = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if EXEMPT_VARIABLE_PREFIXES.iter().any(is_exempt) {
            continue;
        }
        let mut new = value.as_encoded_bytes().to_vec();
        // In reverse order, a nested checkout is rewritten before the checkout that contains it.
        for checkout in spellings.iter().rev() {
            let mut kept = Vec::from(kept);
            kept.extend([root.to_owned(), checkout.join(".git")]);
            new = replace_folder(&new, checkout, root, &kept);
        }
        if new != value.as_encoded_bytes() {
            rewritten.push((name.to_owned(), files::path_from_bytes(&new)));
        }
    }
    for (name, value) in rewritten {
        env.set(name, value);
    }
}

/// Replaces `old` with `new` in each path in `text` that is `old` or lies inside it. Paths inside
/// one of `kept` are left unchanged.
pub fn replace_folder(text: &[u8], old: &Path, new: &Path, kept: &[PathBuf]) -> Vec<u8> {
    let is_in = |rest: &[u8], folder: &Path| {
        rest.strip_prefix(files::path_bytes(folder))
            .is_some_and(|after| {
                after
                    .first()
                    .is_none_or(|next| *next == b'/' || SEPARATORS.contains(next))
            })
    };
    let mut replaced = Vec::new();
    let mut done = 0;
    for start in text.find_iter(files::path_bytes(old)) {
        let word_start = text[..start]
            .rfind_byteset(SEPARATORS)
            .map_or(0, |at| at + 1);
        // A match may follow a prefix such as `-I` or `file://`. If it follows another folder, it
        // is only the middle of an unrelated path.
        let starts_a_path = !text[word_start..start]
            .trim_end_with(|c| c == '/')
            .contains(&b'/');
        let rest = &text[start..];
        if starts_a_path && is_in(rest, old) && !kept.iter().any(|folder| is_in(rest, folder)) {
            replaced.extend([&text[done..start], files::path_bytes(new)].concat());
            done = start + files::path_bytes(old).len();
        }
    }
    replaced.extend(&text[done..]);
    replaced
}

/// Returns the checkouts that the user's environment may be set up for: the current one, then the
/// main one.
pub(super) fn users_checkouts(repo: &Repo) -> Vec<&Path> {
    let location = &repo.location;
    let mut checkouts: Vec<_> = location
        .here
        .as_deref()
        .into_iter()
        .chain(location.main.as_deref())
        .collect();
    checkouts.dedup();
    // If the home folder is itself a checkout, most paths in it are not the project's code.
    checkouts.retain(|checkout| std::env::home_dir().as_deref() != Some(checkout));
    checkouts
}

/// Returns the ancestor of `path` that is one of the user's checkouts, spelled as in `path`.
/// Symlinks are resolved for the comparison, since the user may reach the checkout through one.
fn enclosing_checkout<'a>(repo: &Repo, path: &'a Path) -> Option<&'a Path> {
    let checkouts = users_checkouts(repo);
    let is_checkout = |folder: &&Path| {
        folder.is_absolute()
            && folder
                .canonicalize()
                .is_ok_and(|real| checkouts.contains(&real.as_path()))
    };
    path.ancestors().find(is_checkout)
}

/// Returns `path` relative to the top of the user's checkout, or `None` if it is outside the
/// checkout or inside `.git`.
pub(super) fn relative_to_checkout(repo: &Repo, path: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(enclosing_checkout(repo, path)?).ok()?;
    (!rest.starts_with(".git") && files::stays_inside(rest)).then(|| rest.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_into_the_folder_are_replaced() {
        for (text, expected) in [
            ("/my repo", "/job"),
            (
                "/my repo/bin:/usr/bin:/my repo/gone",
                "/job/bin:/usr/bin:/job/gone",
            ),
            (
                "-I/my repo/include --root='/my repo'",
                "-I/job/include --root='/job'",
            ),
            ("sqlite:////my repo/db?mode=ro", "sqlite:////job/db?mode=ro"),
            (
                "/my repo/.venv2 /my repo/.venv/bin",
                "/job/.venv2 /my repo/.venv/bin",
            ),
            (
                "/my repo-lib /mnt/my repo/lib",
                "/my repo-lib /mnt/my repo/lib",
            ),
        ] {
            let kept = ["/my repo/.venv".into()];
            let replaced =
                replace_folder(text.as_bytes(), "/my repo".as_ref(), "/job".as_ref(), &kept);
            assert_eq!(replaced.as_bstr(), expected);
        }
    }
}
