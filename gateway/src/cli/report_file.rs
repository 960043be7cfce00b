//! The report that `verify --report` writes.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sentinelsandbox_engine::{Judgement, RedactedAlert};

use crate::domain::{PeriodCounts, event_key, time_of_event};
use crate::reports::period_report;
use crate::support::values::DayOrMoment;

/// The flags that ask for a report.
#[derive(clap::Args)]
pub struct ReportFlags {
    /// Also write a report with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The report's first day, such as 2026-03-05, by the requests' own time in UTC
    #[arg(long, value_name = "DAY", requires = "report")]
    from: Option<DayOrMoment>,
    /// The report's last day
    #[arg(long, value_name = "DAY", requires = "report")]
    to: Option<DayOrMoment>,
}

/// A report that is being counted.
pub struct ReportFile<'a> {
    flags: &'a ReportFlags,
    file: File,
    counts: PeriodCounts,
    /// The alerts that have been counted. Logs that overlap hold some twice.
    seen: HashSet<String>,
}

impl ReportFlags {
    /// Makes the file, if one is asked for, so that a wrong path fails before the work and not after.
    pub fn start(&self, logs: &[PathBuf]) -> Result<Option<ReportFile<'_>>> {
        let Some(path) = &self.report else {
            return Ok(None);
        };
        let is_html = path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("html") || it == "htm");
        ensure!(
            !logs.contains(path) && (is_html || !path.is_file()),
            "--report would overwrite {}; give it a name that ends in .html",
            path.display()
        );
        Ok(Some(ReportFile {
            flags: self,
            file: File::create(path).with_context(|| format!("cannot write {}", path.display()))?,
            counts: PeriodCounts::default(),
            seen: HashSet::new(),
        }))
    }
}

impl ReportFile<'_> {
    /// Counts an alert, unless it is a repeat or is not known to be in the period.
    pub fn add(&mut self, alert: &RedactedAlert, judgement: &Judgement) {
        let time = time_of_event(alert);
        let is_early = self
            .flags
            .from
            .is_some_and(|from| time.is_none_or(|it| it < from.start()));
        let is_late = self
            .flags
            .to
            .is_some_and(|to| time.is_none_or(|it| it >= to.end()));
        if !is_early && !is_late && self.seen.insert(event_key(alert)) {
            self.counts.add(alert, judgement);
        }
    }

    pub fn write(mut self) -> Result<()> {
        let report = period_report(&self.counts, self.flags.from, self.flags.to)?;
        self.file
            .write_all(report.as_bytes())
            .context("cannot write the report")
    }
}
