//! Classifies the words of source code for highlighting. It goes by the names of the nodes, which the
//! grammars have in common, so it needs no rules for each language.

use std::ops::Range;
use std::path::Path;

use serde::Serialize;
use tree_sitter::Node;

use super::syntax::{Language, ParsedSource, STRINGS};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenKind {
    Comment,
    String,
    Constant,
    Keyword,
    Type,
    Function,
}

/// Returns the byte ranges to highlight, in order. There are none if the file can't be parsed.
pub fn tokens(path: &Path, content: &str) -> Vec<(Range<usize>, TokenKind)> {
    let Some(source) =
        Language::of(path, content).and_then(|language| ParsedSource::parse(language, content))
    else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let mut cursor = source.tree.walk();
    let mut parents: Vec<Node> = Vec::new();
    loop {
        let node = cursor.node();
        let parent = parents.last().map_or("", Node::kind);
        if let Some(kind) = kind_of(node, parent, cursor.field_name()) {
            found.push((node.byte_range(), kind));
        } else if cursor.goto_first_child() {
            parents.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return found;
            }
            parents.pop();
        }
    }
}

fn kind_of(node: Node, parent: &str, field: Option<&str>) -> Option<TokenKind> {
    let kind = node.kind();
    let is_word = kind.len() > 1 && kind.chars().all(|c| c.is_ascii_alphabetic());
    let is_callable =
        parent.contains("function") || parent.contains("method") || parent.contains("call");
    Some(match kind {
        _ if !node.is_named() => return is_word.then_some(TokenKind::Keyword),
        _ if kind.ends_with("comment") => TokenKind::Comment,
        _ if STRINGS.contains(&kind) || kind.starts_with("char") || kind == "regex" => {
            TokenKind::String
        }
        "true" | "false" | "none" | "nil" | "null" | "undefined" | "boolean_literal" => {
            TokenKind::Constant
        }
        _ if ["integer", "float", "number", "int_literal"]
            .iter()
            .any(|name| kind.contains(name)) =>
        {
            TokenKind::Constant
        }
        "type_identifier" | "primitive_type" | "predefined_type" => TokenKind::Type,
        _ if kind.ends_with("identifier")
            && is_callable
            && matches!(field, Some("name" | "function")) =>
        {
            TokenKind::Function
        }
        _ => return None,
    })
}
