//! The devices of GPUs and other accelerators, which stages may use.

use std::path::{Path, PathBuf};

use crate::files;

/// Name prefixes of the devices in `/dev` for graphics cards, accelerators and virtual machines.
const ACCELERATORS: [&str; 6] = ["accel", "dri", "dxg", "kfd", "kvm", "nvidia"];

pub(super) fn accelerator_devices() -> Vec<PathBuf> {
    let mut devices = files::children(Path::new("/dev")).unwrap_or_default();
    devices.retain(|device| {
        let name = files::name(device);
        ACCELERATORS.iter().any(|start| name.starts_with(start))
    });
    devices
}
