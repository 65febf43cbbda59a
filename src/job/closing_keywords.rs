//! Keeps text from closing issues on the forge, as "fixes #12" does once it is merged.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s*";
    let elsewhere = r"[\w.-]+/[\w.-]+#|https?://\S+?/(?:issues|pull)/";
    Regex::new(&format!(r"(?i)({keyword})((?:({elsewhere})|#|GH-)(\d+))"))
        .expect("the pattern is valid")
});

/// Puts the word "issue" after each closing keyword, unless `may_close` accepts the issue. It is
/// given the reference as written, and its number if it is of this repository.
pub fn closing_only(text: &str, may_close: impl Fn(&str, Option<u64>) -> bool) -> String {
    let rewrite = |found: &Captures| {
        let number = found[4].parse().ok().filter(|_| found.get(3).is_none());
        if may_close(&found[2], number) {
            found[0].to_owned()
        } else {
            format!("{} issue {}", found[1].trim_end(), &found[2])
        }
    };
    CLOSING.replace_all(text, rewrite).into_owned()
}

#[cfg(test)]
mod tests {
    use super::closing_only;

    #[test]
    fn every_form_of_reference_is_kept_from_closing() {
        let text = "Fixes #7, fix #12, CLOSED: a/b#7, resolves\nGH-3, close https://x.y/a/b/issues/7, prefix #4";
        assert_eq!(
            closing_only(text, |_, number| number == Some(7)),
            "Fixes #7, fix issue #12, CLOSED: issue a/b#7, resolves issue GH-3, close issue https://x.y/a/b/issues/7, prefix #4"
        );
    }
}
