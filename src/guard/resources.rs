//! Stopping a stage that uses up the processes or the disk space that others need.
//!
//! The kernel's resource limits act at once, but they don't report that they were hit, don't apply
//! to root, and cap only the size of single files. So the runner also monitors the stage, and
//! decides whether it exceeded a limit.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};
use walkdir::WalkDir;

use super::policy::ResourceLimits;
use crate::files;
use crate::text::MIB;

const GIB: u64 = 1 << 30;

/// How many bytes git-agent leaves free on a disk of `total` bytes.
pub fn disk_reserve(total: u64) -> u64 {
    GIB.min(total / 10)
}

/// The error of a stage that was stopped for using too many processes or too much disk space.
#[derive(Clone, Debug, PartialEq)]
pub enum ResourceExhausted {
    Processes { limit: u64 },
    Disk { folder: PathBuf, free: u64 },
}

/// Watches one stage's use of processes and disk space.
pub struct ResourceMonitor {
    /// How many processes and threads the user can have in all.
    all_tasks: Option<u64>,
    /// How many processes and threads this stage may have.
    own_tasks: Option<u64>,
    disks: Vec<Disk>,
    /// The folders that no other stage writes.
    own_folders: Vec<PathBuf>,
    /// When the stage began, by the filesystem's clock.
    started_at: Option<(i64, i64)>,
}

struct Disk {
    folder: PathBuf,
    /// The bytes that must stay free.
    reserve: u64,
    free_at_start: u64,
}

impl ResourceMonitor {
    /// Creates the monitor for one stage. The user's process limit is split into `jobs + 1` shares:
    /// one for each stage that may run at once, and one for the user.
    pub fn new(
        jobs: u32,
        own_folders: Vec<PathBuf>,
        caches: &Path,
        started_at: Option<(i64, i64)>,
    ) -> Self {
        let all_tasks = task_limit();
        let folders = own_folders.iter().map(PathBuf::as_path).chain([caches]);
        Self {
            all_tasks,
            own_tasks: all_tasks.map(|all| all / (u64::from(jobs) + 1)),
            disks: folders.filter_map(Disk::of).collect(),
            own_folders,
            started_at,
        }
    }

    /// Returns the limits for the kernel to enforce. The process limits are set above the stage's
    /// share, so that the monitor can see the share being exceeded.
    pub fn limits(&self) -> ResourceLimits {
        ResourceLimits {
            own_tasks: self.own_tasks.map(|share| share + share / 4),
            users_tasks: self.all_tasks.map(|all| all - all / 10),
            file_size: self.disks.first().map(Disk::max_file_size),
        }
    }

    /// Returns an error if the stage has exceeded its share of processes or is filling a disk.
    /// `supervisor` is the id of the ancestor of all the stage's processes, or `None` once the
    /// stage has ended.
    pub fn check(&self, supervisor: Option<u32>) -> Result<(), ResourceExhausted> {
        if let (Some(supervisor), Some(limit)) = (supervisor, self.own_tasks)
            && tasks_on_machine() > limit
            && descendant_tasks(supervisor) > limit
        {
            return Err(ResourceExhausted::Processes { limit });
        }
        for disk in &self.disks {
            let Some((free, _)) = files::free_and_total_bytes(&disk.folder) else {
                continue;
            };
            // The file size limit stops a writer just at the reserve, so "low" starts a little
            // above the reserve.
            let is_low = free < disk.reserve + disk.reserve / 16;
            // Once the disk is nearly full, every stage is stopped, whichever one is filling it.
            let is_nearly_full = free < disk.reserve / 4 && free < disk.free_at_start / 2;
            if is_nearly_full || (is_low && self.written_to(disk) >= disk.low_space_quota()) {
                let folder = disk.folder.clone();
                return Err(ResourceExhausted::Disk { folder, free });
            }
        }
        Ok(())
    }

    /// Returns the total size of the files on `disk`, in the stage's own folders, that have changed
    /// since the stage began.
    fn written_to(&self, disk: &Disk) -> u64 {
        let device = disk.folder.metadata().map(|folder| folder.dev()).ok();
        let entries = self.own_folders.iter().flat_map(WalkDir::new).flatten();
        entries
            .filter_map(|entry| entry.metadata().ok())
            .filter(|file| Some(file.dev()) == device)
            .filter(|file| Some((file.ctime(), file.ctime_nsec())) >= self.started_at)
            .map(|file| file.blocks() * 512)
            .sum()
    }
}

impl Disk {
    fn of(folder: &Path) -> Option<Self> {
        let (free, total) = files::free_and_total_bytes(folder)?;
        Some(Self {
            folder: folder.to_owned(),
            reserve: disk_reserve(total),
            free_at_start: free,
        })
    }

    /// Returns how many bytes a stage may write on a disk that is low on space. This keeps one
    /// runaway stage from getting all the others stopped.
    fn low_space_quota(&self) -> u64 {
        self.reserve / 4
    }

    /// Returns the largest size that a single file may reach.
    fn max_file_size(&self) -> u64 {
        let above_reserve = self.free_at_start.saturating_sub(self.reserve);
        above_reserve.max(self.low_space_quota())
    }
}

/// Returns the lowest limit on processes and threads among those of the user, the kernel and this
/// process's control groups.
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

/// Returns the number of processes and threads on the whole machine. This is cheap to read, and is
/// usually low enough to make counting the stage's own unnecessary.
fn tasks_on_machine() -> u64 {
    // The fourth field is the running tasks, a slash, and all tasks.
    let load = read(Path::new("/proc/loadavg"));
    let all = load.split(['/', ' ']).nth(4);
    all.and_then(|all| all.parse().ok()).unwrap_or(u64::MAX)
}

fn descendant_tasks(ancestor: u32) -> u64 {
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

/// Reads a file under `/proc` or `/sys`, and returns an empty string on any error. Only Linux has
/// these files, and a process may exit while it is being inspected.
fn read(file: &Path) -> String {
    std::fs::read_to_string(file).unwrap_or_default()
}

impl fmt::Display for ResourceExhausted {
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

impl std::error::Error for ResourceExhausted {}
