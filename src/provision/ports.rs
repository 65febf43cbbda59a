//! Assigning each worktree a block of ten ports. A file for each block names its last owner, so
//! finding a free block costs the same however many jobs there are.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};

use crate::error::{Result, refuse};
use crate::job::JobId;
use crate::store::{Project, SharedLock};
use crate::{files, text};

/// The first port of the first block. Every block is below Linux's ephemeral port range.
const FIRST_PORT: u16 = 10_000;
const BLOCK_COUNT: u16 = 2_276;
const BLOCK_SIZE: u16 = 10;

/// Assigns `owner` a block of ports, and returns its first port. No port in the block is bound, and
/// no other live job or check worktree owns it. The block at `preferred` is tried first.
pub fn assign(project: &Project, owner: &str, preferred: Option<u16>) -> Result<u16> {
    let _lock = project.lock(SharedLock::Ports)?;
    // Starting from a hash makes it unlikely that jobs of different repositories get one block.
    let hash = text::digest([files::path_bytes(project.repo.common()), owner.as_bytes()].concat());
    let start = u16::from_str_radix(&hash[..4], 16)? % BLOCK_COUNT;
    let candidates =
        (0..BLOCK_COUNT).map(|step| FIRST_PORT + (start + step) % BLOCK_COUNT * BLOCK_SIZE);
    for port in preferred.into_iter().chain(candidates) {
        let file = project.store.path("ports").join(port.to_string());
        if let Some(holder) = files::read_line(&file)?
            && holder != owner
            && still_owns_block(project, &holder, port)
        {
            continue;
        }
        if (port..port + BLOCK_SIZE).all(is_free) {
            files::write(&file, owner)?;
            return Ok(port);
        }
    }
    refuse!("every block of ports is taken"; "finish some jobs, or drop them")
}

fn still_owns_block(project: &Project, holder: &str, port: u16) -> bool {
    // A check worktree's id doesn't parse as a job id. Check worktrees keep their blocks for good.
    let Ok(id) = holder.parse::<JobId>() else {
        return true;
    };
    if project.store.journal().has_job(&id) {
        return true;
    }
    match project.store.live(&id) {
        Ok(Some(job)) => job.port == port,
        Ok(None) => false,
        // The record can't be read, but the job's servers may still be running.
        Err(_) => true,
    }
}

fn is_free(port: u16) -> bool {
    !is_in_use(Ipv4Addr::LOCALHOST.into(), port) && !is_in_use(Ipv6Addr::LOCALHOST.into(), port)
}

/// Returns whether the port is already bound. Other errors, such as a lack of IPv6, don't count.
fn is_in_use(address: IpAddr, port: u16) -> bool {
    TcpListener::bind((address, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}
