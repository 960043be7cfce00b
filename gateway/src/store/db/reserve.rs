//! Keeps room on SQLite's disk for the sweep that would free more. Deleting takes space too, for the
//! journal.
//!
//! Intake stops before the disk is full. In case something else fills it, a file of no content holds
//! some space, and is removed when that space is needed.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

const FILE_NAME: &str = "reserve";
const RESERVE_BYTES: u64 = 64 << 20;
/// A small disk gives up no more than one part in this many.
const SMALLEST_SHARE: u64 = 16;

/// The disk that a database is on.
pub struct Disk {
    pub free_bytes: u64,
    reserve_bytes: u64,
}

impl Disk {
    pub fn of(database: &Path) -> io::Result<Self> {
        let disk = statvfs(database)?;
        Ok(Self {
            free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
            reserve_bytes: RESERVE_BYTES
                .min(disk.f_blocks.saturating_mul(disk.f_frsize) / SMALLEST_SHARE),
        })
    }

    /// How long the journal may grow. Copying it into the database must fit in the reserve.
    pub fn journal_bytes(&self) -> u64 {
        self.reserve_bytes * 5 / 8
    }

    /// Whether new alerts fit, whatever the database has free inside its file.
    pub fn is_roomy(&self) -> bool {
        self.free_bytes >= 2 * self.reserve_bytes
    }

    /// Whether new alerts fit, if the database has this many bytes free inside its file. The
    /// journal cannot use those.
    pub fn has_room_with(&self, unused_bytes: u64) -> bool {
        self.free_bytes + unused_bytes >= 2 * self.reserve_bytes
            && self.free_bytes >= self.reserve_bytes / 2
    }
}

/// Gives up the reserve if the disk is nearly full, and makes it again once there is plenty of room.
pub fn tend(database: &Path) -> io::Result<()> {
    let disk = Disk::of(database)?;
    let reserve = database.with_file_name(FILE_NAME);
    if disk.free_bytes < disk.reserve_bytes && reserve.exists() {
        std::fs::remove_file(reserve)?;
    } else if disk.free_bytes > 4 * disk.reserve_bytes && !reserve.exists() {
        // The file stays empty, so a copy of the folder does not carry the space along.
        let flags = FallocateFlags::KEEP_SIZE;
        fallocate(File::create(reserve)?, flags, 0, disk.reserve_bytes)?;
    }
    Ok(())
}
