//! Parses source code with tree-sitter, and finds the syntax nodes that match rules.

mod language;
mod rule;
mod shell;

use std::collections::HashMap;
use std::ops::{ControlFlow, Range, RangeInclusive};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

pub use self::language::Language;
use self::rule::Part;
pub use self::rule::{Pattern, SyntaxRule, read_rules};
pub use self::shell::shell_commands;
use crate::text::KIB;

/// A file larger than this is usually generated, and is not parsed.
const FILE_LIMIT: usize = 512 * KIB;
/// The parser gives up after this many steps for each byte of input. Well-formed code takes fewer
/// than five. Steps are counted by the progress callback, which runs once every hundred steps.
const STEPS_PER_BYTE: usize = 20;
/// How many bytes of a node's code a pattern sees. Longer code is cut, and ends in an ellipsis.
const CODE_LIMIT: usize = 600;

/// The node kinds, across all grammars, that a rule means by `call`.
const CALLS: [&str; 9] = [
    "call",
    "call_expression",
    "command",
    "function_call_expression",
    "invocation_expression",
    "macro_invocation",
    "member_call_expression",
    "method_invocation",
    "scoped_call_expression",
];
/// The node kinds, across all grammars, that a rule means by `string`.
pub const STRINGS: [&str; 7] = [
    "encapsed_string",
    "interpreted_string_literal",
    "line_string_literal",
    "raw_string_literal",
    "string",
    "string_literal",
    "template_string",
];
/// The node kinds, across all grammars, that are blocks of statements.
const BLOCKS: [&str; 6] = [
    "block",
    "body_statement",
    "compound_statement",
    "statement_block",
    "statement_list",
    "statements",
];

/// A parsed source file. A syntax error affects only the nodes around it.
pub struct ParsedSource<'a> {
    pub language: Language,
    original: &'a str,
    /// The file's text with comments replaced by spaces, so that byte offsets stay the same.
    pub code: String,
    pub tree: Tree,
}

/// A node that a rule has matched.
pub struct RuleMatch<'a, T> {
    pub rule: &'a SyntaxRule<T>,
    pub node: Node<'a>,
    /// The node's byte range. For [`Part::Head`] it includes the decorators and attributes, and for
    /// [`Part::Callee`] it covers only the last call in a chain.
    pub range: Range<usize>,
    /// The number of the node's first line, counted from 1.
    pub line: usize,
    /// The text of the pattern's last group that matched, or else the node's name.
    pub name: String,
}

impl<'a> ParsedSource<'a> {
    /// Parses `content`. Returns `None` if it is too large, or takes the parser too many steps.
    pub fn parse(language: Language, content: &'a str) -> Option<Self> {
        if content.len() > FILE_LIMIT {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&language.grammar(content)).ok()?;
        let mut reports_left = 100 + content.len() * STEPS_PER_BYTE / 100;
        let mut report = |_: &_| {
            reports_left = reports_left.saturating_sub(1);
            if reports_left == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut report);
        let mut read = |offset: usize, _| content.as_bytes().get(offset..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;

        let mut code = content.as_bytes().to_vec();
        walk(tree.root_node(), |node, _| {
            let is_comment = node.kind().ends_with("comment");
            if is_comment {
                let bytes = code[node.byte_range()].iter_mut();
                bytes
                    .filter(|byte| **byte != b'\n')
                    .for_each(|byte| *byte = b' ');
            }
            !is_comment
        });
        Some(Self {
            language,
            original: content,
            code: String::from_utf8(code).ok()?,
            tree,
        })
    }

    /// Returns the matches of `rules`, in file order. A node and its children are skipped unless
    /// `wanted` accepts the node's range of lines.
    pub fn find_matches<'s, T>(
        &'s self,
        rules: &'s [SyntaxRule<T>],
        wanted: impl Fn(RangeInclusive<usize>) -> bool,
    ) -> Vec<RuleMatch<'s, T>> {
        let mut by_kind: HashMap<&str, Vec<&SyntaxRule<T>>> = HashMap::new();
        for rule in rules.iter().filter(|rule| rule.is_for(self.language)) {
            for kind in &rule.nodes {
                by_kind.entry(kind).or_default().push(rule);
            }
        }
        let mut hits = Vec::new();
        walk(self.tree.root_node(), |node, depth| {
            if !node.is_named()
                || !wanted(node.start_position().row + 1..=node.end_position().row + 1)
            {
                return false;
            }
            let kind = general_kind(node.kind());
            for rule in by_kind.get(kind).into_iter().flatten() {
                // A top-level expression is wrapped in at most two statement nodes, so a deeper
                // node can't be at the top level.
                if !rule.top_level || (depth <= 3 && is_at_top_level(node)) {
                    hits.extend(self.try_rule(rule, node, kind == "comment"));
                }
            }
            kind != "comment"
        });
        hits
    }

    fn try_rule<'s, T>(
        &'s self,
        rule: &'s SyntaxRule<T>,
        node: Node<'s>,
        is_comment: bool,
    ) -> Option<RuleMatch<'s, T>> {
        let mut range = node.byte_range();
        let mut line = node.start_position().row + 1;
        let part = match rule.part {
            Part::Whole => range.clone(),
            Part::Head => {
                range.start = start_with_decorators(node);
                range.start..body_of(node).map_or(range.end, |body| body.start_byte())
            }
            Part::Callee => {
                let arguments = node.child_by_field_name("arguments");
                let after_name = node.child(0).map_or(range.end, |name| name.end_byte());
                let end = arguments.map_or(after_name, |arguments| arguments.start_byte());
                if let Some(earlier_call) = self.code.get(range.start..end)?.rfind(')') {
                    let link = self.code[range.start + earlier_call + 1..].trim_start();
                    let start = self.code.len() - link.len();
                    line += self.code[range.start..start].matches('\n').count();
                    range.start = start;
                }
                range.start..end.max(range.start)
            }
        };
        let text = condensed(
            if is_comment {
                self.original
            } else {
                &self.code
            }
            .get(part)?,
        );
        let regex = rule.pattern.regex();
        if !regex.is_match(text.as_bytes())
            || rule
                .unless
                .as_ref()
                .is_some_and(|unless| unless.regex().is_match(text.as_bytes()))
        {
            return None;
        }
        let captured = regex
            .captures(text.as_bytes())?
            .iter()
            .skip(1)
            .flatten()
            .last();
        let name = match (captured, node.child_by_field_name("name")) {
            (Some(group), _) => String::from_utf8_lossy(group.as_bytes()).into_owned(),
            (None, Some(name)) => self.code_of(name).to_owned(),
            (None, None) => String::new(),
        };
        Some(RuleMatch {
            rule,
            node,
            range,
            line,
            name,
        })
    }

    pub fn code_of(&self, node: Node) -> &str {
        self.code.get(node.byte_range()).unwrap_or_default()
    }

    /// Returns the whole lines that contain `range`, with white space condensed. Comments are left
    /// out, unless `range` is itself a comment.
    pub fn lines_around(&self, range: &Range<usize>) -> String {
        let is_comment = self
            .code
            .get(range.clone())
            .is_some_and(|code| code.trim().is_empty());
        let text = if is_comment {
            self.original
        } else {
            &self.code
        };
        let start = text.floor_char_boundary(range.start.saturating_sub(CODE_LIMIT));
        let start = text[start..range.start]
            .rfind('\n')
            .map_or(start, |at| start + at + 1);
        let end = text.floor_char_boundary(range.end + CODE_LIMIT);
        let end = text[range.end..end]
            .find('\n')
            .map_or(end, |at| range.end + at);
        condensed(&text[start..end])
    }
}

/// Replaces each run of white space in `code` with one space, and truncates to [`CODE_LIMIT`].
pub fn condensed(code: &str) -> String {
    let start = &code[..code.floor_char_boundary(8 * CODE_LIMIT)];
    let mut text = String::new();
    for word in start.split_ascii_whitespace() {
        if text.len() > CODE_LIMIT {
            break;
        }
        text.extend((!text.is_empty()).then_some(' '));
        text += word;
    }
    if text.len() > CODE_LIMIT || start.len() < code.len() {
        text.truncate(text.floor_char_boundary(CODE_LIMIT));
        text.push('…');
    }
    text
}

/// Maps a grammar's own node kind to `call`, `string` or `comment`, if it is one of those.
fn general_kind(kind: &str) -> &str {
    if CALLS.contains(&kind) {
        "call"
    } else if STRINGS.contains(&kind) {
        "string"
    } else if kind.ends_with("comment") {
        "comment"
    } else {
        kind
    }
}

/// Calls `visit` with each node and its depth. `visit` returns whether to descend into the node's
/// children. The walk is not recursive, because code may be deeply nested.
fn walk<'t>(top: Node<'t>, mut visit: impl FnMut(Node<'t>, usize) -> bool) {
    let mut cursor = top.walk();
    let mut depth = 0;
    loop {
        if visit(cursor.node(), depth) && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            depth -= 1;
        }
    }
}

fn is_at_top_level(node: Node) -> bool {
    let mut ancestors = std::iter::successors(node.parent(), Node::parent);
    ancestors.all(|above| {
        above.parent().is_none()
            || ["expression_statement", "export_statement"].contains(&above.kind())
    })
}

/// Returns the offset at which a definition starts, including its Python decorators or Rust
/// attributes. In both grammars these are preceding siblings of the definition's node.
fn start_with_decorators(node: Node) -> usize {
    let earlier = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    let decorators = earlier.take_while(|other| {
        ["decorator", "attribute_item"].contains(&other.kind()) || other.kind().ends_with("comment")
    });
    let first = decorators
        .filter(|other| !other.kind().ends_with("comment"))
        .last();
    first.unwrap_or(node).start_byte()
}

/// Returns a definition's body, or the first block inside a call, such as a test's callback.
pub fn body_of(node: Node) -> Option<Node> {
    let mut body = node.child_by_field_name("body");
    walk(node, |inner, _| {
        if body.is_none() && (BLOCKS.contains(&inner.kind()) || inner.kind() == "function_body") {
            body = Some(inner);
        }
        body.is_none()
    });
    body
}

/// Returns the statements of a body, without comments. Looks inside blocks that only wrap a block.
pub fn statements(mut body: Node) -> Vec<Node> {
    loop {
        let mut cursor = body.walk();
        let children = body.named_children(&mut cursor);
        let children: Vec<_> = children
            .filter(|child| !child.kind().ends_with("comment"))
            .collect();
        match children[..] {
            [only] if BLOCKS.contains(&only.kind()) => body = only,
            _ => return children,
        }
    }
}

/// Asserts that each rule matches its `examples`, and that no rule matches any `innocent` code.
#[cfg(test)]
pub fn assert_examples<T>(rules: &[SyntaxRule<T>]) {
    let mut wrong = Vec::new();
    let hits = |extension: &str, code: &toml::Value, rules: &[SyntaxRule<T>]| {
        let code = code.as_str().unwrap();
        let language = Language::of(format!("example.{extension}").as_ref(), code).unwrap();
        ParsedSource::parse(language, code)
            .unwrap()
            .find_matches(rules, |_| true)
            .len()
    };
    for rule in rules {
        assert!(
            !rule.examples.is_empty(),
            "{} has no example",
            rule.pattern.text
        );
        for (extension, code) in &rule.examples {
            if hits(extension, code, std::slice::from_ref(rule)) == 0 {
                wrong.push(format!("not matched, in {extension}: {code}"));
            }
        }
        for (extension, code) in &rule.innocent {
            if hits(extension, code, rules) > 0 {
                wrong.push(format!("matched, in {extension}: {code}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
