//! Finds databases that every job would share with the user, by way of an included `.env` file.

use super::Includes;
use crate::config::Settings;
use crate::error::Result;
use crate::files;
use crate::store::Project;

const SCHEMES: [&str; 10] = [
    "postgres",
    "mysql",
    "mariadb",
    "mongodb",
    "redis",
    "mssql",
    "sqlserver",
    "cockroach",
    "clickhouse",
    "jdbc",
];
/// The variables with which a database is named without a URL.
const NAMES: [&str; 6] = [
    "DATABASE_NAME",
    "DB_DATABASE",
    "DB_NAME",
    "MYSQL_DATABASE",
    "PGDATABASE",
    "POSTGRES_DB",
];

/// Returns each such variable, as in `DATABASE_URL in .env`.
pub fn shared_databases(project: &Project, settings: &Settings) -> Result<Vec<String>> {
    // Such a `setup` gives each worktree a database of its own.
    if settings
        .setup
        .get()?
        .iter()
        .any(|command| command.contains("GIT_AGENT_NAME"))
    {
        return Ok(Vec::new());
    }
    let Some(includes) = Includes::of(project, settings)? else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for (file, content) in includes.env_files()? {
        for (key, value) in dotenvy::from_read_iter(content.as_bytes()).flatten() {
            let is_per_job = content
                .lines()
                .any(|line| line.contains(&key) && line.contains("GIT_AGENT_NAME"));
            if names_a_database(&key, &value) && !is_per_job {
                found.push(format!("{key} in {}", files::name(&file)));
            }
        }
    }
    Ok(found)
}

/// An SQLite file with a relative path is in each job's own worktree, and so is not shared.
fn names_a_database(key: &str, value: &str) -> bool {
    match value.split_once(':') {
        Some((scheme, path))
            if scheme.starts_with("sqlite") || (scheme == "file" && key.contains("DATABASE")) =>
        {
            path.strip_prefix("///").unwrap_or(path).starts_with('/')
        }
        Some((scheme, _)) => SCHEMES.iter().any(|known| scheme.starts_with(known)),
        None => NAMES.contains(&key) && !value.is_empty(),
    }
}
