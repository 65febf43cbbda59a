//! Adds line numbers to a diff, since a model that counts lines from a hunk's header miscounts.

use crate::git::hunk_start;

/// Starts each added or unchanged line of `patch` with its number in the new file.
pub(super) fn number_lines(patch: &str) -> String {
    let mut numbered = String::new();
    // The number of the next line, while inside a hunk.
    let mut next: Option<usize> = None;
    for line in patch.lines() {
        let mut margin = String::new();
        match (line.chars().next(), &mut next) {
            (Some('@'), _) => next = hunk_start(line),
            (Some('+' | ' '), Some(number)) => {
                margin = number.to_string();
                *number += 1;
            }
            (Some('-' | '\\'), _) => {}
            _ => next = None,
        }
        numbered += &match next {
            Some(_) => format!("{margin:>4} {line}\n"),
            None => format!("{line}\n"),
        };
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::number_lines;

    #[test]
    fn only_lines_of_the_new_file_are_numbered() {
        let patch = " a | 2 +-\ndiff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -8,2 +9,2 @@ a +1\n same\n--- old\n+++ new\n\
                     diff --git a/b b/b\n+++ b/b\n@@ -0,0 +1 @@\n+only\n";
        let numbered = number_lines(patch);
        let with_number: Vec<_> = numbered
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with(char::is_numeric))
            .collect();
        assert_eq!(with_number, ["9  same", "10 +++ new", "1 +only"]);
    }
}
