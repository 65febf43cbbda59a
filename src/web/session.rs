//! Who may use the pages. Agents share the network, and must not approve their own work.
//!
//! The printed address has a token that works once, because other processes can read a browser's
//! arguments. The page exchanges it for the secret, which is never written to a file, a log or a
//! command line. There are no cookies, since a browser sends those to every port of a host, an
//! agent's server too. The secret goes in a header, which no form or link on another site can set.

use std::sync::Mutex;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use subtle::ConstantTimeEq;

use crate::error::{Result, refusal};
use crate::process::lock;
use crate::text;

pub(super) struct Session {
    secret: String,
    /// The token that has yet to be used, if any.
    token: Mutex<Option<String>>,
}

impl Session {
    pub fn new() -> Result<Self> {
        Ok(Self {
            secret: random()?,
            token: Mutex::default(),
        })
    }

    /// Makes a token, in place of any unused one.
    pub fn new_token(&self) -> Result<String> {
        Ok(lock(&self.token).insert(random()?).clone())
    }

    /// Returns the secret if the request has the token, which is then used up.
    pub fn exchange(&self, headers: &HeaderMap) -> Option<&str> {
        lock(&self.token).take_if(|token| bears(headers, token))?;
        Some(&self.secret)
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        bears(headers, &self.secret)
    }
}

/// Returns whether a request is addressed to loopback by name, and comes from no other site. A
/// foreign `Host` is a sign of DNS rebinding. Any port will do, since `ssh -L` may change it.
pub(super) fn is_same_site(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(HOST).and_then(|host| host.to_str().ok()) else {
        return false;
    };
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost")
        && headers
            .get(ORIGIN)
            .is_none_or(|origin| *origin == format!("http://{host}"))
}

fn bears(headers: &HeaderMap, key: &str) -> bool {
    let expected = format!("Bearer {key}");
    headers
        .get(AUTHORIZATION)
        .is_some_and(|given| given.as_bytes().ct_eq(expected.as_bytes()).into())
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|why| refusal!("the system has no random numbers: {why}"))?;
    Ok(text::digest(bytes))
}
