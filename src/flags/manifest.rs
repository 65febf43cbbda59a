//! Files of settings in JSON or TOML, as values.

use std::path::Path;

use serde_json::Value;

/// A broken file has no settings, and the check that needs it will say why.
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

/// The values at a path such as `tool/*/dependencies`, where `*` stands for any key.
pub fn at<'a>(top: &'a Value, path: &str) -> Vec<&'a Value> {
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
