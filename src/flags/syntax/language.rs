//! The programming languages that are parsed for flags, each with its tree-sitter grammar.

use std::path::Path;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// C++ and C.
    Cpp,
    CSharp,
    Go,
    Java,
    JavaScript,
    Kotlin,
    Php,
    Python,
    Ruby,
    Rust,
    Scala,
    Shell,
    Swift,
    Tsx,
    TypeScript,
}

impl Language {
    /// Detects the language from the file's extension, or from its shebang line if it has no
    /// extension. Returns `None` for other files, such as data, snapshots and prose.
    pub fn of(path: &Path, content: &str) -> Option<Self> {
        let first_line = content.lines().next().unwrap_or_default();
        Some(match path.extension().unwrap_or_default().to_str()? {
            "c" | "cc" | "cpp" | "cxx" | "h" | "hpp" => Self::Cpp,
            "cs" => Self::CSharp,
            "go" => Self::Go,
            "java" => Self::Java,
            "cjs" | "js" | "jsx" | "mjs" => Self::JavaScript,
            "kt" => Self::Kotlin,
            "php" => Self::Php,
            "py" => Self::Python,
            "rb" => Self::Ruby,
            "rs" => Self::Rust,
            "scala" => Self::Scala,
            "bash" | "bats" | "sh" | "zsh" => Self::Shell,
            "swift" => Self::Swift,
            "tsx" => Self::Tsx,
            "cts" | "mts" | "ts" => Self::TypeScript,
            "" if !first_line.starts_with("#!") => return None,
            "" if first_line.contains("python") => Self::Python,
            "" if first_line.contains("node") => Self::JavaScript,
            "" if first_line.contains("ruby") => Self::Ruby,
            "" => Self::Shell,
            _ => return None,
        })
    }

    /// Returns the language whose rules apply to this one. TypeScript uses JavaScript's rules.
    pub fn family(self) -> Self {
        match self {
            Self::Tsx | Self::TypeScript => Self::JavaScript,
            other => other,
        }
    }

    pub(super) fn grammar(self, content: &str) -> tree_sitter::Language {
        let grammar = match self {
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
            Self::Php if content.contains("<?") => tree_sitter_php::LANGUAGE_PHP,
            Self::Php => tree_sitter_php::LANGUAGE_PHP_ONLY,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Scala => tree_sitter_scala::LANGUAGE,
            Self::Shell => tree_sitter_bash::LANGUAGE,
            Self::Swift => tree_sitter_swift::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        };
        grammar.into()
    }
}
