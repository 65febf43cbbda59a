//! Reads the user's own settings from the `agent` section of git config.

use super::layer::{GitConfigFormat, KEYS, Layer};
use crate::error::{Report, Result, refusal, refuse};
use crate::git::{self, GitConfig};
use crate::text;

/// Reads the settings in git config. It builds the TOML table that `.ithyno.toml` would have for
/// the same values, and deserialises that table.
pub(super) fn read(config: &GitConfig) -> Result<Layer> {
    let mut table = toml::Table::new();
    for (key, _) in config.entries() {
        let Some((path, spelling)) = setting_for(key)? else {
            continue;
        };
        let Some(value) = to_toml(&config.all(key), spelling) else {
            return Err(bad_value(key, "a quote is not closed"));
        };
        insert(&mut table, &path, value);
        // Validate after each key, so that an error can name the key.
        if let Err(error) = table.clone().try_into::<Layer>() {
            return Err(bad_value(key, error.message()));
        }
    }
    Ok(table.try_into()?)
}

/// Returns the path in the settings file, and the value's format, for a git config key. Returns
/// `None` if the key is not a setting.
fn setting_for(key: &str) -> Result<Option<(Vec<&str>, GitConfigFormat)>> {
    let Some(name) = key.strip_prefix("agent.") else {
        return Ok(None);
    };
    if name == "trusted" {
        return Ok(None);
    }
    for (path, git_name, spelling) in KEYS {
        if git_name.eq_ignore_ascii_case(name) {
            return Ok(Some((path.split('.').collect(), *spelling)));
        }
    }
    if let Some((agent, field @ ("command" | "args" | "acp"))) = name.rsplit_once('.') {
        return Ok(Some((vec!["agents", agent, field], GitConfigFormat::Words)));
    }
    if let Some((agent, field @ ("client" | "model"))) = name.rsplit_once('.') {
        return Ok(Some((vec!["agents", agent, field], GitConfigFormat::Text)));
    }
    if let Some((agent, "price")) = name.rsplit_once('.') {
        return Ok(Some((
            vec!["agents", agent, "price"],
            GitConfigFormat::Table,
        )));
    }
    // Another tool may use the `agent` section too, so only a likely typo is an error.
    if let Some(meant) = text::nearest(name, KEYS.iter().map(|(_, git_name, _)| *git_name)) {
        refuse!("unknown key '{key}' in git config"; "did you mean 'agent.{meant}'?");
    }
    Ok(None)
}

fn bad_value(key: &str, why: &str) -> Report {
    refusal!(
        "bad value for '{key}' in git config: {why}";
        "'git config --show-origin --get-all {key}' says where it is set"
    )
}

/// Converts the values of one git config key to TOML. Returns `None` if a value that must be split
/// into shell words cannot be, as with an unclosed quote.
fn to_toml(values: &[&str], spelling: GitConfigFormat) -> Option<toml::Value> {
    let last = *values.last()?;
    let items = values.rsplit(|value| value.is_empty()).next()?;
    Some(match spelling {
        GitConfigFormat::Text => last.into(),
        GitConfigFormat::Number => number(last),
        GitConfigFormat::Boolean | GitConfigFormat::BooleanOrNames
            if let Some(on) = git::parse_bool(last) =>
        {
            on.into()
        }
        GitConfigFormat::Table => inline_table(last),
        GitConfigFormat::Boolean => last.into(),
        GitConfigFormat::BooleanOrNames => {
            let names = items.iter().flat_map(|item| item.split([',', ' ']));
            names
                .filter(|name| !name.is_empty())
                .collect::<Vec<_>>()
                .into()
        }
        GitConfigFormat::Words if items.len() == 1 => shlex::split(last)?.into(),
        GitConfigFormat::List | GitConfigFormat::Words => items.to_vec().into(),
        GitConfigFormat::Checks => items.iter().copied().map(check).collect::<Vec<_>>().into(),
    })
}

/// Converts a value to a TOML number. Anything else stays a string, so that deserialising the
/// setting reports the error.
fn number(value: &str) -> toml::Value {
    if let Ok(whole) = value.parse::<i64>() {
        whole.into()
    } else if let Ok(fraction) = value.parse::<f64>() {
        fraction.into()
    } else {
        value.into()
    }
}

/// Converts a value to a TOML table, with or without its braces. Anything else stays a string.
fn inline_table(value: &str) -> toml::Value {
    let fields = value.trim_matches(['{', '}', ' ']);
    format!("{{{fields}}}").parse().unwrap_or(value.into())
}

fn check(command: &str) -> toml::Table {
    toml::Table::from_iter([("run".to_owned(), command.into())])
}

fn insert(table: &mut toml::Table, path: &[&str], value: toml::Value) {
    if let [key] = path {
        table.insert((*key).to_owned(), value);
    } else if let toml::Value::Table(inner) =
        table.entry(path[0]).or_insert(toml::Table::new().into())
    {
        insert(inner, &path[1..], value);
    }
}
