//! How far each file of a log has been sent.
//!
//! A file is known by its first bytes. Unlike its name and its inode, those stay the same however
//! it is rotated: renamed, copied and emptied, or packed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::support::digest::sha256;

/// How far one file has been sent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// How many of its bytes the gateway has, or are not to be sent.
    pub offset: u64,
    /// Whether none of it is left to send, and nothing can be added.
    pub is_finished: bool,
    /// The line that last named the columns, in a log that has one.
    pub columns: String,
    /// How many of its first bytes the digest is of.
    head_length: usize,
    head_sha256: String,
}

impl Position {
    fn is_of(&self, head: &[u8]) -> bool {
        head.get(..self.head_length)
            .is_some_and(|known| sha256(known) == self.head_sha256)
    }
}

/// What the state file holds.
#[derive(Serialize, Deserialize)]
struct State {
    version: u32,
    files: Vec<Position>,
}

const VERSION: u32 = 1;

/// The positions in one log's files, and the file that keeps them.
pub struct Positions {
    path: PathBuf,
    state: State,
    /// Whether there was no state file, so that this log has not been followed before.
    pub is_new: bool,
    /// Held so that no second process follows the same log.
    _lock: File,
}

impl Positions {
    /// Reads the state file, if there is one.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = || format!("cannot keep the position in {}", path.display());
        let path = std::path::absolute(path).with_context(unusable)?;
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).with_context(unusable)?;
        }
        let lock = File::create(path.with_added_extension("lock")).with_context(unusable)?;
        lock.try_lock()
            .map_err(|_| anyhow!("another `ship` is using {}", path.display()))?;

        let stored = match fs::read(&path) {
            Ok(bytes) => Some(parse(&bytes).with_context(|| {
                format!(
                    "{} is not a state file of this release; remove it to send the log again",
                    path.display()
                )
            })?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error).with_context(unusable),
        };
        Ok(Self {
            is_new: stored.is_none(),
            state: stored.unwrap_or(State {
                version: VERSION,
                files: Vec::new(),
            }),
            path,
            _lock: lock,
        })
    }

    /// The position in the file that starts with these bytes. One that is unknown is at its start.
    pub fn of(&self, head: &[u8]) -> Position {
        match self.index_of(head) {
            Some(index) => self.state.files[index].clone(),
            None => Position::default(),
        }
    }

    /// Replaces the position in the file that starts with these bytes, in memory.
    pub fn set(&mut self, head: &[u8], mut position: Position) {
        if head.is_empty() {
            return;
        }
        position.head_length = head.len();
        position.head_sha256 = sha256(head);
        match self.index_of(head) {
            Some(index) => self.state.files[index] = position,
            None => self.state.files.push(position),
        }
    }

    /// Forgets every file but those that start with one of these.
    pub fn keep_only(&mut self, heads: &[Vec<u8>]) {
        let exists = |position: &Position| heads.iter().any(|head| position.is_of(head));
        self.state.files.retain(exists);
    }

    /// Writes the state file, so that it is whole whenever the machine stops.
    pub fn save(&self) -> Result<()> {
        let write = || -> io::Result<()> {
            let draft = self.path.with_added_extension("new");
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&self.state)?)?;
            file.sync_all()?;
            fs::rename(draft, &self.path)
        };
        write().map_err(|error| anyhow!("cannot write {}: {error}", self.path.display()))
    }

    /// Where several fit, the one that knows most of the file.
    fn index_of(&self, head: &[u8]) -> Option<usize> {
        let files = self.state.files.iter().enumerate();
        let fitting = files.filter(|(_, position)| position.is_of(head));
        let (index, _) = fitting.max_by_key(|(_, position)| position.head_length)?;
        Some(index)
    }
}

fn parse(bytes: &[u8]) -> Option<State> {
    let state: State = serde_json::from_slice(bytes).ok()?;
    (state.version == VERSION).then_some(state)
}
