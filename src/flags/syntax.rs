//! Finding tests, assertions and skips in source code. It goes by lines and indentation, which is
//! enough for code as people and formatters write it, in any of the common languages.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

const EXTENSIONS: &str = "bash bats c cc cjs cpp cs cts go java js jsx kt mjs mts php py rb rs scala sh swift ts tsx zsh";

/// No statement that a person wrote is longer.
const LINE_LIMIT: usize = 1000;

const TRIPLE_QUOTE: &str = "\"\"\"";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are valid")
}

/// The last group that matches is the test's name.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x)^(?:
      (?:async\ )?def\ (test\w*)
    | func\ (?:\([^)]*\)\ )?((?:Test|Fuzz|Example)\w*)\(
    | (?:await\ )?(?:\w+\.)?[xf]?(?:it|test|specify|scenario)(?:\.\w+(?:\(.*?\))?)*[\ (]\ *(?:"(.+?)"|'(.+?)'|`(.+?)`)\ *(?:,|\)|do\b|\{)
    | @test\ +["'](.+)["']
    | (?:public\ )?(?:static\ )?(?:function|void|func)\ (test\w*)
    | (test\w+)\ ?\(\)\ ?\{
    )"#,
    )
});

/// Makes a test of the function that follows.
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck|Test)\b|@(?:Parameterized|Repeated)?Test\b|\[(?:Fact|Theory|Test))",
    )
});

static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:fn|void|fun|function|Task) +(\w+|`.+`)"));

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
      (?:^|[^\w.]|self\.|t\.|Assert\w*\.)(?:\w+_)?(?:[aA]ssert|refute)\w*[\ (!.]
    | \bexpect(?:Exception\w*)?\ ?[({] | \.should\b | \.must_ | \bpytest\.(?:raises|warns)
    | \bt\.(?:Error|Fatal|Fail)\w*\( | \bt\.(?:is|ok|true|equal|deepEqual|throws)\( | \brequire\.[A-Z]",
    )
});

static SHELL_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:! )?(?:test|\[\[?|grep|diff|cmp) |\| *grep -\w*q|\|\| *(?:exit [1-9]|fail|die|\{)")
});

/// An assertion that can't fail.
static TRIVIAL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)assert(?:true|\.ok)?!?[ (]+(?:true|1)\)?;?$|expect\((?:true|1)\)|(?:\bor true|\|\| *(?:true|:))\)?;?$",
    )
});

/// Turns a test off, or all others, wherever it runs.
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
      (?:mark|unittest)\.(?:skip|xfail|expectedFailure)\b | ^@(?:skip|expectedFailure|Disabled|Ignore)\b | __test__\ =\ False
    | \b(?:it|test|describe|context|suite)\.(?:skip|only|todo|failing|fails)\b | ^(?:x|f)(?:it|test|describe|context)[\ (]
    | \b(?:skip|todo|only|focus):\ *(?:true|'|\x22) | \#\[ignore | \#\[cfg\((?:any\(\)|false)\)\] | ^//go:build\ ignore",
    )
});

/// Turns a test off only sometimes, which a new test may well need.
static CONDITIONAL_SKIP: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x)
      [sS]kip[iI]f | skipUnless | \.skipTest\( | pytest\.(?:skip|xfail|importorskip)\( | \bt\.Skip | \b(?:this|t|ctx|context)\.(?:skip|todo)\(
    | markTest(?:Skipped|Incomplete) | ^(?:skip|pending)(?:$|[\ (][^=]) | \bassume(?:True|False)\( | ^@(?:Disabled|Enabled)
    | ^\#\[should_panic | ^\#\[cfg\( | ^\#\[cfg_attr.*ignore",
    )
});

/// One line of code, without its indentation.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    indent: usize,
}

pub struct Test<'a> {
    pub name: &'a str,
    /// The number of the line that declares it.
    pub number: usize,
    /// From its first decorator to its end.
    pub lines: Vec<Line<'a>>,
    /// How many of those come before its body.
    head: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Shell,
    Other,
}

impl Language {
    /// None for data, snapshots and prose.
    pub fn of(path: &Path, content: &str) -> Option<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        match &*extension {
            "rs" => Some(Self::Rust),
            "sh" | "bash" | "bats" | "zsh" => Some(Self::Shell),
            "" if content.starts_with("#!") => Some(Self::Shell),
            other if EXTENSIONS.split(' ').any(|known| known == other) => Some(Self::Other),
            _ => None,
        }
    }

    pub fn is_assertion(self, line: &str) -> bool {
        let is_import = [
            "import ",
            "from ",
            "use ",
            "def ",
            "fn ",
            "func ",
            "function ",
        ]
        .iter()
        .any(|start| line.starts_with(start))
            && !line.contains('{');
        let cues = [
            "ssert", "expect", "refute", "should", "must_", "t.", "require.",
        ];
        let asserts = (cues.iter().any(|cue| line.contains(cue))
            && ASSERTION.is_match(line)
            && !line.contains("require("))
            || (self == Self::Shell && SHELL_ASSERTION.is_match(line));
        let is_unwrapping = self == Self::Rust && !line.contains("assert");
        asserts && !is_import && !is_unwrapping && !is_trivial(line)
    }
}

pub fn is_trivial(line: &str) -> bool {
    TRIVIAL.is_match(line)
}

pub fn is_skip(line: &str) -> bool {
    SKIP.is_match(line)
}

pub fn is_conditional_skip(line: &str) -> bool {
    CONDITIONAL_SKIP.is_match(line)
}

/// The lines that are neither blank nor comments.
pub fn code(content: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut closer = None;
    for (number, whole) in (1..).zip(content.lines()) {
        let text = whole.trim();
        if let Some(awaited) = closer {
            if text.contains(awaited) {
                closer = None;
            }
            continue;
        }
        closer = left_open(text);
        let is_attribute = ["#[", "#![", "//go:"]
            .iter()
            .any(|start| text.starts_with(start));
        let is_comment = ["//", "#", "/*", TRIPLE_QUOTE, "=begin"]
            .iter()
            .any(|start| text.starts_with(start));
        if !text.is_empty() && (is_attribute || !is_comment) && text.len() <= LINE_LIMIT {
            lines.push(Line {
                number,
                text,
                indent: whole.len() - whole.trim_start().len(),
            });
        }
    }
    lines
}

/// What closes the comment or the long string that this line opens, if it leaves one open.
fn left_open(text: &str) -> Option<&'static str> {
    if text.starts_with("/*") && !text.contains("*/") {
        Some("*/")
    } else if text.starts_with("=begin") {
        Some("=end")
    } else if text.matches(TRIPLE_QUOTE).count() % 2 == 1 {
        Some(TRIPLE_QUOTE)
    } else {
        None
    }
}

pub fn tests<'a>(lines: &[Line<'a>]) -> Vec<Test<'a>> {
    let mut tests = Vec::new();
    let mut decorators: Option<usize> = None;
    for (position, line) in lines.iter().enumerate() {
        let first = decorators.unwrap_or(position);
        if let Some(name) = name_of(&lines[first..=position]) {
            let end = end_of(lines, position);
            tests.push(Test {
                name,
                number: line.number,
                lines: lines[first..end].to_vec(),
                head: position + 1 - first,
            });
            decorators = None;
        } else if line.text.starts_with(['@', '[']) || line.text.starts_with("#[") {
            decorators = Some(first);
        } else if line.indent <= lines[first].indent && !is_closer(line.text) {
            decorators = None;
        }
    }
    tests
}

/// The name of the test that the last of these lines declares. The others are its decorators.
fn name_of<'a>(lines: &[Line<'a>]) -> Option<&'a str> {
    let text = lines.last()?.text;
    if [
        "test", "Test", "it", "specify", "scenario", "Fuzz", "Example",
    ]
    .iter()
    .any(|cue| text.contains(cue))
        && let Some(groups) = DECLARATION.captures(text)
    {
        return groups
            .iter()
            .skip(1)
            .flatten()
            .last()
            .map(|name| name.as_str());
    }
    let is_marked = lines
        .iter()
        .take(20)
        .any(|line| line.text.starts_with(['#', '@', '[']) && ATTRIBUTE.is_match(line.text));
    if !is_marked {
        return None;
    }
    Some(FUNCTION.captures(text)?.get(1)?.as_str())
}

fn is_closer(text: &str) -> bool {
    text.starts_with(['}', ')', ']']) || text == "end"
}

/// The position after the last line of the block that `lines[start]` opens.
fn end_of(lines: &[Line], start: usize) -> usize {
    for (position, line) in lines.iter().enumerate().skip(start + 1) {
        let goes_on =
            line.text == "{" || (is_closer(line.text) && line.text.ends_with([':', '{', '(']));
        if line.indent > lines[start].indent || goes_on {
            continue;
        }
        let is_own_closer = is_closer(line.text) && line.indent == lines[start].indent;
        return position + usize::from(is_own_closer);
    }
    lines.len()
}

impl<'a> Test<'a> {
    pub fn texts(&self) -> Vec<&'a str> {
        self.lines.iter().map(|line| line.text).collect()
    }

    /// In Python, the later of two functions of one name replaces the earlier.
    pub fn hides_one_of(&self, others: &[Self]) -> bool {
        let is_top_level = |test: &Self| {
            let declaration = test.lines[test.head - 1];
            declaration.indent == 0 && declaration.text.contains("def ")
        };
        is_top_level(self)
            && others
                .iter()
                .any(|other| other.name == self.name && is_top_level(other))
    }

    /// A `return` in its own block, with more of the test after it.
    pub fn early_return(&self) -> Option<Line<'a>> {
        let body = &self.lines[self.head..];
        let indent = body.first()?.indent;
        let position = body.iter().position(|line| {
            line.indent == indent
                && matches!(
                    line.text.trim_end_matches(';'),
                    "return" | "return 0" | "return Ok(())" | "return done()"
                )
        })?;
        body[position + 1..]
            .iter()
            .any(|line| !is_closer(line.text))
            .then_some(body[position])
    }
}

/// Splits a Rust file into its `#[cfg(test)]` modules and the rest.
pub fn split_inline_tests(content: &str) -> (String, String) {
    let (mut code, mut tests) = (String::new(), String::new());
    let lines: Vec<_> = content.split_inclusive('\n').collect();
    let mut is_inside = false;
    for (position, line) in lines.iter().enumerate() {
        if line.starts_with("#[cfg(test)]") {
            let item = lines[position..]
                .iter()
                .map(|line| line.trim_start_matches("#[cfg(test)]").trim())
                .find(|line| !line.is_empty() && !line.starts_with("#["));
            is_inside |= item.is_some_and(|item| item.starts_with("mod "));
        }
        if is_inside {
            tests += line;
        } else {
            code += line;
        }
        let is_at_margin = !line.starts_with(char::is_whitespace);
        if is_at_margin
            && line.trim_end().ends_with(['}', ';'])
            && (line.starts_with('}') || line.contains("mod "))
        {
            is_inside = false;
        }
    }
    (code, tests)
}
