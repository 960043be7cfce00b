//! A log, and the files that rotation has made of it.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;

/// How many of a file's first bytes tell it from every other.
const HEAD_BYTES: usize = 4096;
/// The digits in a date, such as `20261226`.
const DATE_DIGITS: usize = 8;

/// One file of the family, as it was when the folder was listed.
pub struct Member {
    pub path: PathBuf,
    pub stamp: Stamp,
    /// Whether it has the log's own name, and not a rotated one.
    pub is_current: bool,
}

/// What changes whenever a file is written to, and not when it is renamed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    inode: u64,
    pub length: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(metadata: &Metadata) -> io::Result<Self> {
        Ok(Self {
            inode: metadata.ino(),
            length: metadata.len(),
            modified: metadata.modified()?,
        })
    }
}

/// The files of a log that exist now, the one that was written longest ago first.
pub fn list(log: &Path) -> io::Result<Vec<Member>> {
    // A link's target is what gets rotated, as with a container's log.
    let log = log.canonicalize().or_else(|_| std::path::absolute(log))?;
    let (Some(folder), Some(log_name)) = (log.parent(), log.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut members = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_current = entry.file_name() == log_name;
        if !is_current && !is_rotated_name(&entry.file_name(), log_name) {
            continue;
        }
        // A file that has just been renamed is found under its new name next time.
        if let Ok(metadata) = fs::metadata(entry.path())
            && metadata.is_file()
        {
            members.push(Member {
                path: entry.path(),
                stamp: Stamp::of(&metadata)?,
                is_current,
            });
        }
    }
    members.sort_by_key(|member| (member.stamp.modified, member.is_current));
    Ok(members)
}

/// Whether a name is the log's with a number or a date after it, or with a date before its ending.
fn is_rotated_name(name: &OsStr, log_name: &OsStr) -> bool {
    let (Some(name), Some(log_name)) = (name.to_str(), log_name.to_str()) else {
        return false;
    };
    let name = name.strip_suffix(".gz").unwrap_or(name);
    if let Some(mark) = name.strip_prefix(log_name) {
        return digits_in_mark(mark) > 0;
    }
    // A mere number in that place, as in `site-2.log`, may name another site's log.
    let Some((stem, ending)) = log_name.rsplit_once('.') else {
        return false;
    };
    name.strip_prefix(stem)
        .and_then(|rest| rest.strip_suffix(ending))
        .is_some_and(|mark| digits_in_mark(mark) >= DATE_DIGITS)
}

/// How many digits a number or a time has, or 0 if the text is neither.
fn digits_in_mark(mark: &str) -> usize {
    let is_mark = mark.starts_with(['.', '-', '_'])
        && mark
            .chars()
            .all(|c| c.is_ascii_digit() || ".-_T".contains(c));
    if is_mark {
        mark.chars().filter(char::is_ascii_digit).count()
    } else {
        0
    }
}

impl Member {
    /// Whether rotation has packed it with gzip.
    pub fn is_packed(&self) -> bool {
        !self.is_current && self.path.extension() == Some(OsStr::new("gz"))
    }

    /// Opens it. Its name may pass to another file at any time, so all reads go through the result.
    pub fn open(&self) -> io::Result<Content> {
        Ok(Content {
            file: File::open(&self.path)?,
            is_packed: self.is_packed(),
        })
    }
}

/// The text of one file, whether or not it is packed.
pub struct Content {
    file: File,
    is_packed: bool,
}

impl Content {
    /// Its first [`HEAD_BYTES`], or all of it if it is shorter. For a packed file, this ends any
    /// reader's use.
    pub fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        if self.is_packed {
            let mut start = self.reader_at(0)?.take(HEAD_BYTES as u64);
            start.read_to_end(&mut head)?;
        } else {
            head.resize(HEAD_BYTES, 0);
            let length = self.file.read_at(&mut head, 0)?;
            head.truncate(length);
        }
        Ok(head)
    }

    /// Its stamp now.
    pub fn stamp(&self) -> io::Result<Stamp> {
        Stamp::of(&self.file.metadata()?)
    }

    /// Its text from an offset on. Only one reader may be in use at a time.
    pub fn reader_at(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        let mut file = &self.file;
        if !self.is_packed {
            file.seek(SeekFrom::Start(offset))?;
            return Ok(Box::new(file));
        }
        file.rewind()?;
        let mut text = MultiGzDecoder::new(file);
        io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
        Ok(Box::new(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotated_name_has_a_number_or_a_date() {
        let is_rotated = |name: &str| is_rotated_name(name.as_ref(), "audit.log".as_ref());
        for name in [
            "audit.log.1",
            "audit.log.2.gz",
            "audit.log-20261226",
            "audit-2026-12-26T10-00-00.000.log.gz",
        ] {
            assert!(is_rotated(name), "{name}");
        }
        for name in [
            "audit.log.position",
            "audit.log.1.xz",
            "audit.log2",
            "audit-2.log",
            "error.log.1",
        ] {
            assert!(!is_rotated(name), "{name}");
        }
    }
}
