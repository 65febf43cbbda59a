//! Validated git object ids, and their conversion to and from gix's type.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};

/// A full object id in hexadecimal, either SHA-1 or SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Oid(String);

impl Oid {
    pub fn parse(hex: impl AsRef<[u8]>) -> Option<Self> {
        let hex = hex.as_ref().trim_ascii();
        if !matches!(hex.len(), 40 | 64) || !hex.iter().all(u8::is_ascii_hexdigit) {
            return None;
        }
        Some(Self(String::from_utf8_lossy(hex).into_owned()))
    }

    /// Finds everything in `text` that looks like a full object id, except the null id.
    pub fn all_in(text: &[u8]) -> impl Iterator<Item = Self> {
        text.split(|byte| !byte.is_ascii_hexdigit())
            .filter_map(Self::parse)
            .filter(|oid| !oid.is_null())
    }

    pub fn short(&self) -> &str {
        &self.0[..8]
    }

    /// Returns the all-zero id of the same length, which git uses for "no object".
    pub fn null(&self) -> Self {
        Self("0".repeat(self.0.len()))
    }

    pub fn is_null(&self) -> bool {
        self.0.bytes().all(|digit| digit == b'0')
    }

    /// Whether the file at `path` hashes to this blob id, with no filter or line-ending conversion.
    pub fn is_content_of(&self, path: &Path) -> Result<bool> {
        let mut file = File::open(path).at(path)?;
        let size = file.metadata().at(path)?.len();
        let expected = self.for_gix();
        let found = gix::objs::compute_stream_hash(
            expected.kind(),
            gix::objs::Kind::Blob,
            &mut file,
            size,
            &mut gix::progress::Discard,
            &AtomicBool::new(false),
        )?;
        Ok(found == expected)
    }

    pub(super) fn for_gix(&self) -> gix::ObjectId {
        gix::ObjectId::from_hex(self.0.as_bytes()).expect("an Oid is checked when it is made")
    }
}

impl TryFrom<String> for Oid {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Self::parse(hex).ok_or("not an object id")
    }
}

impl From<gix::ObjectId> for Oid {
    fn from(id: gix::ObjectId) -> Self {
        Self(id.to_string())
    }
}

impl AsRef<OsStr> for Oid {
    fn as_ref(&self) -> &OsStr {
        self.0.as_ref()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
