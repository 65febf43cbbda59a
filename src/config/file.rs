//! Reads the team's `.ithyno.toml`, and reports errors in it with their line numbers.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::layer::{KEYS, Layer};
use crate::error::{Report, Result, refusal};
use crate::files::{self, TomlSource};
use crate::git::{Base, Repo};
use crate::text::{self, KIB};

pub const FILE: &str = ".ithyno.toml";
const FILE_LIMIT: usize = 256 * KIB;

/// Reads the settings file for a base. It uses the main checkout's copy if the base is checked out
/// there, and otherwise the copy in the base's latest commit.
pub(super) fn read_for_base(repo: &Repo, base: &Base) -> Result<Layer> {
    if let Some(main) = &repo.location.main
        && main_checkout_has(repo, base)?
    {
        return read_path(&main.join(FILE));
    }
    let Some(tip) = base.tip(repo)? else {
        return Ok(Layer::default());
    };
    let name = format!("{base}:{FILE}");
    let content = repo.read_file(&tip, Path::new(FILE), |content| {
        text::read(content, &name, FILE_LIMIT)
    })?;
    parse(&content.unwrap_or_default(), &name)
}

/// Reads the settings file at `path`. A missing file gives an empty layer.
pub(super) fn read_path(path: &Path) -> Result<Layer> {
    let content = files::read_text(path, FILE, FILE_LIMIT)?;
    parse(&content.unwrap_or_default(), FILE)
}

/// Returns whether the main checkout has the base checked out, with no change to the settings file
/// left to pull.
fn main_checkout_has(repo: &Repo, base: &Base) -> Result<bool> {
    match base.branch() {
        Some(branch) => {
            Ok(repo.is_on_branch(repo.common(), branch)? && !has_unpulled_change(repo, base)?)
        }
        None => {
            let is_detached = repo.head_branch(repo.common())?.is_none();
            Ok(is_detached && repo.head(repo.common())? == base.tip(repo)?)
        }
    }
}

/// Returns whether a remote base has a change to the settings file that the main checkout has not
/// pulled yet.
fn has_unpulled_change(repo: &Repo, base: &Base) -> Result<bool> {
    if let Base::Remote { .. } = base
        && let (Some(theirs), Some(ours)) = (base.tip(repo)?, repo.head(repo.common())?)
        && let Some(shared) = repo.merge_base(&theirs, &ours)?
    {
        let file = Path::new(FILE);
        return Ok(repo.object_at(&theirs, file)? != repo.object_at(&shared, file)?);
    }
    Ok(false)
}

/// Parses the content of a settings file. `name` is the file's name in error messages.
fn parse(content: &str, name: &str) -> Result<Layer> {
    let source = TomlSource { content, name };
    let table = DeTable::parse(content).map_err(|error| source.explain(&error))?;
    check_keys(&source, table.get_ref(), TableKind::Top)?;
    source.parse()
}

/// A kind of table in the settings file. Each kind has its own valid keys.
#[derive(Clone, Copy, PartialEq)]
enum TableKind {
    Top,
    Check,
    Roles,
    Instructions,
    /// The `[agents]` table. Its keys are agents' names, so any key is valid.
    Agents,
    Agent,
}

impl TableKind {
    fn keys(self) -> Vec<&'static str> {
        match self {
            Self::Top => {
                let names = KEYS.iter().filter_map(|(key, ..)| key.split('.').next());
                names.chain(["agents"]).collect()
            }
            Self::Check => vec!["name", "run", "timeout", "fix"],
            Self::Roles => vec!["code", "review", "verify", "fallback"],
            Self::Instructions => vec!["code", "review", "verify"],
            Self::Agents => Vec::new(),
            Self::Agent => vec!["command", "args", "client", "model", "price", "acp"],
        }
    }

    /// Returns the kind of table that is nested under `key`, or `None` if `key` holds no table.
    fn nested_kind(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::Top, "check") => Some(Self::Check),
            (Self::Top, "roles") => Some(Self::Roles),
            (Self::Top, "instructions") => Some(Self::Instructions),
            (Self::Top, "agents") => Some(Self::Agents),
            (Self::Agents, _) => Some(Self::Agent),
            _ => None,
        }
    }
}

/// Returns an error for the first unknown key in `table` or in the tables nested in it.
fn check_keys(source: &TomlSource, table: &DeTable, kind: TableKind) -> Result<()> {
    for (key, value) in table {
        let name: &str = key.get_ref();
        if kind != TableKind::Agents && !kind.keys().contains(&name) {
            return Err(unknown_key(source, name, key.span().start, kind));
        }
        let Some(inner_kind) = kind.nested_kind(name) else {
            continue;
        };
        for inner in tables_in(value.get_ref()) {
            check_keys(source, inner, inner_kind)?;
        }
    }
    Ok(())
}

fn unknown_key(source: &TomlSource, key: &str, offset: usize, table: TableKind) -> Report {
    let line = source.line_number(offset);
    let problem = format!("{}, line {line}: unknown key '{key}'", source.name);
    if TableKind::Top.keys().contains(&key) {
        return refusal!(
            "{problem} in this table";
            "move it above the first line that starts with '['"
        );
    }
    let distance = |valid: &&str| strsim::damerau_levenshtein(&key.to_lowercase(), valid);
    let nearest = table
        .keys()
        .into_iter()
        .min_by_key(distance)
        .unwrap_or_default();
    refusal!("{problem}"; "the nearest valid key is '{nearest}'")
}

fn tables_in<'a, 'b>(value: &'a DeValue<'b>) -> Vec<&'a DeTable<'b>> {
    match value {
        DeValue::Table(table) => vec![table],
        DeValue::Array(items) => items
            .iter()
            .filter_map(|item| item.get_ref().as_table())
            .collect(),
        _ => Vec::new(),
    }
}
