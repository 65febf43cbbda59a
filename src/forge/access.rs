//! Who has write access to a repository. Only their comments and labels steer an agent.

use std::collections::HashMap;

use serde_json::Value;

use super::gh::{api, printable_string};
use super::repository::Repository;
use crate::error::{Report, Result};
use crate::git::Repo;

/// Looks up each person once. Being a member or a contributor doesn't imply write access.
pub(super) struct Writers<'a> {
    repo: &'a Repo,
    repository: &'a Repository,
    known: HashMap<String, bool>,
    /// The error from a lookup, whose person then counts as having no access. GitHub reveals who has
    /// write access only to users who have it themselves.
    pub error: Option<Report>,
}

impl<'a> Writers<'a> {
    pub fn of(repo: &'a Repo, repository: &'a Repository) -> Self {
        Self {
            repo,
            repository,
            known: HashMap::new(),
            error: None,
        }
    }

    pub fn include(&mut self, actor: &Value) -> bool {
        // Bots are not collaborators, and a deleted account has no login to look up.
        if actor["__typename"] != "User" {
            return false;
        }
        let login = printable_string(&actor["login"]);
        if !self.known.contains_key(&login) {
            let may_write = self.look_up(&login).unwrap_or_else(|error| {
                self.error =
                    Some(error.wrap_err(format!("cannot tell whether {login} has write access")));
                false
            });
            self.known.insert(login.clone(), may_write);
        }
        self.known[&login]
    }

    fn look_up(&self, login: &str) -> Result<bool> {
        if login.eq_ignore_ascii_case(&self.repository.owner) {
            return Ok(true);
        }
        let path = self
            .repository
            .path(&format!("collaborators/{login}/permission"));
        let answer = api(self.repo, &self.repository.host, &[&path], &Value::Null)?;
        Ok(answer["permission"] == "admin" || answer["permission"] == "write")
    }
}
