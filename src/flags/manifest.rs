//! Parses JSON and TOML configuration files into one kind of value, and looks up keys in them.

use std::path::Path;

use serde_json::Value;

/// Parses `content` as JSON if `path` ends in `.json` or `.jsonc`, and otherwise as TOML. Returns
/// null if the file is invalid, since any check that needs the file will report the error.
pub fn parse(path: &Path, content: &str) -> Value {
    let content = content.trim_start_matches('\u{feff}');
    if path
        .extension()
        .is_some_and(|ending| ending == "json" || ending == "jsonc")
    {
        jsonc_parser::parse_to_serde_value(content, &Default::default()).unwrap_or_default()
    } else {
        toml::from_str(content).unwrap_or_default()
    }
}

/// Returns the values at a key path such as `tool/*/dependencies`, where `*` matches any key.
pub fn values_at<'a>(top: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut values = vec![top];
    for key in path.split('/') {
        let tables = values.into_iter().filter_map(Value::as_object).flatten();
        values = tables
            .filter(|(name, _)| key == "*" || *name == key)
            .map(|(_, value)| value)
            .collect();
    }
    values
}
