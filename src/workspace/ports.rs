//! Blocks of ten ports. A file for each block names its last owner, so that finding a free one
//! costs the same however many jobs there are.

use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

use crate::error::{Result, refuse};
use crate::files::{self, Lock};
use crate::job::{JobId, Project};
use crate::text;

/// Below the range that Linux hands out to outgoing connections.
const FIRST: u16 = 10_000;
const BLOCKS: u16 = 2_276;
const SIZE: u16 = 10;

/// Gives `owner` a block that is free and no live job's: `preferred`, if that is one.
pub fn assign(project: &Project, owner: &str, preferred: Option<u16>) -> Result<u16> {
    let _lock = Lock::wait(
        &project.store.path("locks/ports"),
        &crate::cancel::Cancel::default(),
    )?;
    // Starting from a hash keeps apart the jobs of different repositories, mostly.
    let hash = text::digest([files::bytes_of(project.repo.common()), owner.as_bytes()].concat());
    let start = u16::from_str_radix(&hash[..4], 16)? % BLOCKS;
    let candidates = (0..BLOCKS).map(|step| FIRST + (start + step) % BLOCKS * SIZE);
    for port in preferred.into_iter().chain(candidates) {
        let file = project.store.path("ports").join(port.to_string());
        let holder = std::fs::read_to_string(&file)
            .ok()
            .filter(|holder| holder != owner);
        if !holder.is_some_and(|holder| still_holds(project, &holder, port))
            && (port..port + SIZE).all(is_free)
        {
            files::write(&file, owner)?;
            return Ok(port);
        }
    }
    refuse!("every block of ports is taken"; "finish some jobs, or drop them")
}

fn still_holds(project: &Project, holder: &str, port: u16) -> bool {
    // The landing worktree's name is no job id, and it keeps its block.
    let Ok(id) = holder.parse::<JobId>() else {
        return true;
    };
    project.pending_file(&id).exists()
        || project
            .store
            .live(&id)
            .map_or(true, |job| job.is_some_and(|it| it.port == port))
}

fn is_free(port: u16) -> bool {
    let in_use = |bound: std::io::Result<TcpListener>| {
        bound.is_err_and(|it| it.kind() == std::io::ErrorKind::AddrInUse)
    };
    !in_use(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))
        && !in_use(TcpListener::bind((Ipv6Addr::LOCALHOST, port)))
}
