//! Sends what is new in a log's files, and notes how far it got.
//!
//! A position is saved only after the gateway has stored all that lies before it. So a stop at any
//! moment can send a record twice, which the gateway recognises, and never loses one.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sentinelsandbox_connectors::files::{self, MAX_RECORD_BYTES};
use sentinelsandbox_connectors::intake::Reading;
use sentinelsandbox_engine::neutralise;

use super::family::{self, Member, Stamp};
use super::positions::{Position, Positions};
use super::sender::Sender;

const POLL: Duration = Duration::from_millis(250);
/// How long a file must stay the same before its last record counts as whole.
const QUIET: Duration = Duration::from_secs(1);
const READ_BYTES: u64 = 1 << 20;
/// The start of the line that names the columns in a W3C log, such as IIS writes.
const COLUMNS_MARK: &[u8] = b"#Fields:";

/// Follows one log.
pub struct Shipper {
    log: PathBuf,
    reading: Reading,
    positions: Positions,
    sender: Sender,
    /// When each file was first seen as it is now.
    first_seen: HashMap<Stamp, Instant>,
    /// The files that have nothing to send until they change, or lose the log's own name.
    settled: HashSet<(Stamp, bool)>,
    pub totals: Totals,
}

/// What a shipper has done since it started.
#[derive(Default)]
pub struct Totals {
    pub sent: usize,
    /// Records that could not be read, and alerts that the gateway would not take.
    pub left_out: usize,
}

impl Shipper {
    /// A shipper that goes on from its positions.
    ///
    /// With none, it starts at the log's beginning, or at its end if told to. Files that were
    /// rotated before then are not sent.
    pub fn start(
        log: PathBuf,
        reading: Reading,
        mut positions: Positions,
        sender: Sender,
        starts_at_end: bool,
    ) -> Result<Self> {
        let mut heads = Vec::new();
        for member in list(&log)? {
            let head = member.open().and_then(|content| content.head());
            let head = head.with_context(|| format!("cannot read {}", member.path.display()))?;
            if positions.is_new && (starts_at_end || !member.is_current) {
                let mut position = Position::default();
                position.offset = member.stamp.length;
                position.is_finished = member.is_packed();
                position.columns = last_columns(&head).unwrap_or_default();
                positions.set(&head, position);
            }
            heads.push(head);
        }
        // A folder with none of the files may be a volume that is not mounted yet.
        if !heads.is_empty() {
            positions.keep_only(&heads);
        }
        positions.save()?;
        Ok(Self {
            log,
            reading,
            positions,
            sender,
            first_seen: HashMap::new(),
            settled: HashSet::new(),
            totals: Totals::default(),
        })
    }

    /// Sends all that the files hold now, but for a last line that has no end yet.
    pub async fn catch_up(&mut self) -> Result<()> {
        for member in list(&self.log)? {
            let outcome = self.ship(&member, true).await;
            outcome.with_context(|| format!("cannot send {}", member.path.display()))?;
        }
        Ok(())
    }

    /// Sends what is written, for as long as it is awaited.
    pub async fn follow(&mut self) -> Result<()> {
        loop {
            let members = list(&self.log)?;
            let stamps: HashSet<_> = members.iter().map(|member| member.stamp).collect();
            self.first_seen.retain(|stamp, _| stamps.contains(stamp));
            self.settled.retain(|(stamp, _)| stamps.contains(stamp));
            for member in members {
                self.look_at(&member).await?;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn look_at(&mut self, member: &Member) -> Result<()> {
        let as_it_is = (member.stamp, member.is_current);
        if self.settled.contains(&as_it_is) {
            return Ok(());
        }
        let first_seen = self.first_seen.entry(member.stamp);
        let is_quiet = first_seen.or_insert_with(Instant::now).elapsed() >= QUIET;
        // A packed file is of no use until it is whole.
        if member.is_packed() && !is_quiet {
            return Ok(());
        }
        match self.ship(member, is_quiet).await {
            Ok(()) if is_quiet => {
                self.settled.insert(as_it_is);
            }
            Ok(()) => {}
            // It may have been renamed just now, or not have been given its owner yet.
            Err(error) if error.is::<io::Error>() => {
                if is_quiet {
                    tracing::warn!("cannot read {}: {error}", member.path.display());
                    self.first_seen.remove(&member.stamp);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Sends one file from its position on. `is_quiet` says that its writer has paused.
    async fn ship(&mut self, member: &Member, is_quiet: bool) -> Result<()> {
        let content = member.open()?;
        let mut head = content.head()?;
        let mut position = self.positions.of(&head);
        if head.is_empty() || position.is_finished {
            return Ok(());
        }
        let mut reader = content.reader_at(position.offset)?;
        let mut unsent = Vec::new();
        loop {
            let read = reader.by_ref().take(READ_BYTES).read_to_end(&mut unsent)?;
            let is_at_end = (read as u64) < READ_BYTES;
            if !member.is_packed() {
                let earlier_head = std::mem::replace(&mut head, content.head()?);
                // A file that has been emptied is another file, and this read may have been of it.
                if !head.starts_with(&earlier_head) {
                    return Ok(());
                }
            }
            let has_paused = is_at_end && is_quiet && content.stamp()? == member.stamp;
            let length = self.ready_length(&unsent, &position, has_paused, member.is_current);
            if length > 0 {
                let ready: Vec<u8> = unsent.drain(..length).collect();
                self.send(&ready, &mut position, member).await?;
                position.is_finished = member.is_packed() && is_at_end && unsent.is_empty();
                self.positions.set(&head, position.clone());
                self.positions.save()?;
            }
            if is_at_end {
                return Ok(());
            }
        }
    }

    /// How many of the unsent bytes are whole records, to which nothing more will be added.
    fn ready_length(
        &self,
        unsent: &[u8],
        position: &Position,
        has_paused: bool,
        is_current: bool,
    ) -> usize {
        if has_paused && (unsent.ends_with(b"\n") || !is_current) {
            return unsent.len();
        }
        let last_feed = unsent.iter().rposition(|byte| *byte == b'\n');
        let lines = &unsent[..last_feed.map_or(0, |feed| feed + 1)];
        let text = [position.columns.as_bytes(), lines].concat();
        let length = files::before_last_request(&text, &self.reading);
        match length.saturating_sub(position.columns.len()) {
            // No record may be this long, so it is passed on to be reported.
            0 if unsent.len() > MAX_RECORD_BYTES => unsent.len(),
            length => length,
        }
    }

    /// Sends the alerts in some whole records, and moves the position past them.
    async fn send(
        &mut self,
        records: &[u8],
        position: &mut Position,
        member: &Member,
    ) -> Result<()> {
        let mut alerts = Vec::new();
        let text = position.columns.as_bytes().chain(records);
        for record in files::alerts(text, &self.reading) {
            match record {
                Ok(alert) => alerts.push(alert),
                Err(bad) => {
                    let file = member.path.display();
                    let problem = neutralise(&bad.to_string());
                    let offset = position.offset;
                    tracing::warn!("{file}, counted from byte {offset}, {problem}");
                    self.totals.left_out += 1;
                }
            }
        }
        let refused = self.sender.send(&alerts).await?;
        self.totals.sent += alerts.len() - refused;
        self.totals.left_out += refused;

        position.offset += records.len() as u64;
        if let Some(columns) = last_columns(records) {
            position.columns = columns;
        }
        Ok(())
    }
}

fn list(log: &Path) -> Result<Vec<Member>> {
    family::list(log).with_context(|| format!("cannot list the folder of {}", log.display()))
}

/// The last whole line that names a W3C log's columns. Its rows cannot be read without it.
fn last_columns(text: &[u8]) -> Option<String> {
    let mut lines = text.split_inclusive(|byte| *byte == b'\n');
    let line = lines.rfind(|line| line.starts_with(COLUMNS_MARK) && line.ends_with(b"\n"))?;
    Some(String::from_utf8_lossy(line).into_owned())
}
