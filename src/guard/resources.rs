//! Stopping a stage that takes the processes or the disk space that others need.
//!
//! The kernel's limits stop it at once, but don't say so, don't apply to root, and cap only single
//! files. So the runner also watches, and gives the verdict.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};
use walkdir::WalkDir;

use super::policy::Limits;
use crate::files;
use crate::text::MIB;

const GIB: u64 = 1 << 30;

/// The error of a stage that was stopped for what it took.
#[derive(Clone, Debug, PartialEq)]
pub enum Exhausted {
    Processes { limit: u64 },
    Disk { folder: PathBuf, free: u64 },
}

pub struct Monitor {
    /// How many processes and threads the user can have in all.
    all_tasks: Option<u64>,
    /// The stage's share of them.
    own_tasks: Option<u64>,
    disks: Vec<Disk>,
    /// The folders that no other stage writes.
    own_folders: Vec<PathBuf>,
    /// By the filesystem's clock.
    began: Option<(i64, i64)>,
}

struct Disk {
    folder: PathBuf,
    /// The bytes that must stay free.
    reserve: u64,
    free_at_start: u64,
}

impl Monitor {
    /// `jobs` stages may run at once, and one more share is left for the user.
    pub fn new(
        jobs: u32,
        own_folders: Vec<PathBuf>,
        caches: &Path,
        began: Option<(i64, i64)>,
    ) -> Self {
        let all_tasks = task_limit();
        let folders = own_folders.iter().map(PathBuf::as_path).chain([caches]);
        Self {
            all_tasks,
            own_tasks: all_tasks.map(|all| all / (u64::from(jobs) + 1)),
            disks: folders.filter_map(Disk::of).collect(),
            own_folders,
            began,
        }
    }

    /// The limits on processes lie beyond the stage's share, so that the monitor sees it exceeded.
    pub fn limits(&self) -> Limits {
        Limits {
            own_tasks: self.own_tasks.map(|share| share + share / 4),
            users_tasks: self.all_tasks.map(|all| all - all / 10),
            file_size: self.disks.first().map(Disk::room),
        }
    }

    /// `supervisor` is the process that the stage's processes descend from, while it runs.
    pub fn check(&self, supervisor: Option<u32>) -> Result<(), Exhausted> {
        if let (Some(supervisor), Some(limit)) = (supervisor, self.own_tasks)
            && tasks_on_machine() > limit
            && tasks_below(supervisor) > limit
        {
            return Err(Exhausted::Processes { limit });
        }
        for disk in &self.disks {
            let Some((free, _)) = space(&disk.folder) else {
                continue;
            };
            // The limit on a file's size stops its writer just at the reserve.
            let is_low = free < disk.reserve + disk.reserve / 16;
            // Whoever is filling the disk, no stage may go on once it is nearly full.
            let is_nearly_full = free < disk.reserve / 4 && free < disk.free_at_start / 2;
            if is_nearly_full || (is_low && self.written_to(disk) >= disk.allowance()) {
                let folder = disk.folder.clone();
                return Err(Exhausted::Disk { folder, free });
            }
        }
        Ok(())
    }

    /// The bytes in the stage's own files on this disk that it has changed.
    fn written_to(&self, disk: &Disk) -> u64 {
        let device = disk.folder.metadata().map(|folder| folder.dev()).ok();
        let entries = self.own_folders.iter().flat_map(WalkDir::new).flatten();
        entries
            .filter_map(|entry| entry.metadata().ok())
            .filter(|file| Some(file.dev()) == device)
            .filter(|file| Some((file.ctime(), file.ctime_nsec())) >= self.began)
            .map(|file| file.blocks() * 512)
            .sum()
    }
}

impl Disk {
    fn of(folder: &Path) -> Option<Self> {
        let (free, total) = space(folder)?;
        Some(Self {
            folder: folder.to_owned(),
            reserve: GIB.min(total / 10),
            free_at_start: free,
        })
    }

    /// What a stage may write on a disk that is low, so that one runaway doesn't stop the others.
    fn allowance(&self) -> u64 {
        self.reserve / 4
    }

    fn room(&self) -> u64 {
        let above_reserve = self.free_at_start.saturating_sub(self.reserve);
        above_reserve.max(self.allowance())
    }
}

/// The free and the total bytes of a folder's filesystem, if it tells.
fn space(folder: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    (disk.f_blocks > 0).then(|| (disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

/// The lowest of the limits of the user, the kernel and this process's control groups.
fn task_limit() -> Option<u64> {
    let mut limit_files =
        Vec::from(["/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"].map(PathBuf::from));
    let groups = read(Path::new("/proc/self/cgroup"));
    if let Some(group) = groups.lines().find_map(|line| line.strip_prefix("0::/")) {
        for group in Path::new(group).ancestors() {
            limit_files.push(Path::new("/sys/fs/cgroup").join(group).join("pids.max"));
        }
    }
    let limits = limit_files
        .iter()
        .filter_map(|file| read(file).trim().parse().ok());
    limits.chain(getrlimit(Resource::Nproc).current).min()
}

/// This is cheap to ask, and as a rule it spares counting the stage's own.
fn tasks_on_machine() -> u64 {
    // The fourth field is the running tasks, a slash, and all tasks.
    let load = read(Path::new("/proc/loadavg"));
    let all = load.split(['/', ' ']).nth(4);
    all.and_then(|all| all.parse().ok()).unwrap_or(u64::MAX)
}

fn tasks_below(ancestor: u32) -> u64 {
    let mut count = 0;
    let mut pending = vec![ancestor.to_string()];
    while let Some(process) = pending.pop() {
        let tasks = Path::new("/proc").join(process).join("task");
        for task in files::children(&tasks).unwrap_or_default() {
            count += 1;
            pending.extend(
                read(&task.join("children"))
                    .split_whitespace()
                    .map(String::from),
            );
        }
    }
    count
}

/// Only Linux has these files, and a process may end while it is looked at.
fn read(file: &Path) -> String {
    std::fs::read_to_string(file).unwrap_or_default()
}

impl fmt::Display for Exhausted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Processes { limit } => write!(
                f,
                "it started more than its share of {limit} processes and threads"
            ),
            Self::Disk { folder, free } => write!(
                f,
                "it was filling the disk of '{}', which has {} MiB left",
                folder.display(),
                free / MIB as u64
            ),
        }
    }
}

impl std::error::Error for Exhausted {}
