//! The alerts that a vendor's reader gives, and the rules that all such readers share.

use sentinelsandbox_model::Alert;

use crate::record::limits::{self, Built};
use crate::record::{JsonFields, Origin, Unreadable, echo, json};

/// An alert that a vendor has sent.
#[derive(Debug)]
pub struct Received {
    /// The alert, in the one schema.
    pub alert: Alert,
    /// What the vendor needs to find the alert again, when its verdict is written back.
    pub origin: Origin,
}

impl From<Alert> for Received {
    fn from(alert: Alert) -> Self {
        Self {
            alert,
            origin: Origin::new(),
        }
    }
}

/// The alerts of all the records, or the first problem. `noun` names a record in that message.
pub(crate) fn read_each<T>(
    noun: &str,
    records: &[T],
    read: impl Fn(&T) -> Result<Vec<Received>, Unreadable>,
) -> Result<Vec<Received>, Unreadable> {
    let mut gathered = Gathered::from_records(noun, records.len())?;
    for record in records {
        gathered.add(read(record))?;
    }
    Ok(gathered.all)
}

/// The alerts of a list of records, as far as it has been read.
pub(crate) struct Gathered<'a> {
    noun: &'a str,
    count: usize,
    position: usize,
    built: Built,
    pub all: Vec<Received>,
}

impl<'a> Gathered<'a> {
    /// Starts on this many records, unless they are too many.
    pub fn from_records(noun: &'a str, count: usize) -> Result<Self, Unreadable> {
        limits::check_count(count)?;
        Ok(Self {
            noun,
            count,
            position: 0,
            built: Built::default(),
            all: Vec::new(),
        })
    }

    /// Takes the next record's alerts, or gives its problem with the record's place.
    pub fn add(&mut self, read: Result<Vec<Received>, Unreadable>) -> Result<(), Unreadable> {
        self.position += 1;
        let (noun, position, count) = (self.noun, self.position, self.count);
        let placed = |problem| match count {
            1 => problem,
            _ => Unreadable(format!("{noun} {position} of {count}: {problem}")),
        };
        for received in read.map_err(placed)? {
            self.built.add(&received.alert)?;
            self.all.push(received);
        }
        Ok(())
    }
}

/// What was read from a record, or no alerts if the record is one of our own verdicts.
///
/// A request can plant our keys in a record, because Splunk makes a field of every `name=value` in
/// a log line. So a record that shows a request or a rule is kept, whatever its keys.
pub(crate) fn unless_echo(
    record: JsonFields,
    read: Result<Vec<Received>, Unreadable>,
) -> Result<Vec<Received>, Unreadable> {
    if let Ok(all) = &read
        && all
            .iter()
            .any(|received| shows_request_or_rule(&received.alert))
    {
        return read;
    }
    if has_our_keys(record) {
        Ok(Vec::new())
    } else {
        read
    }
}

fn shows_request_or_rule(alert: &Alert) -> bool {
    let rule = &alert.rule;
    alert.request.is_some()
        || !rule.fragments.is_empty()
        || !rule.id.is_empty()
        || rule.name.is_some()
}

/// Whether a record has the keys of our verdicts. Its original text outranks the fields made of it.
fn has_our_keys(record: JsonFields) -> bool {
    let Some(raw) = record.first(&["_raw"]) else {
        return echo::is_our_verdict(record);
    };
    match json::parse(&raw) {
        Ok(original) => echo::is_our_verdict(JsonFields(&original)),
        Err(_) => false,
    }
}
