//! What `verify` ends with: its counts, and the few alerts that most need a look.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use sentinelsandbox_engine::{Judgement, LIMITATION, Priority, RedactedAlert, Verdict};

use super::report::{NO_CLASS, VERDICT_WIDTH, request_and_grounds};

const MOST_TO_LOOK_AT: usize = 10;

/// Counts by verdict and class, by priority, and by next step.
#[derive(Default)]
pub struct Tally {
    verdicts: BTreeMap<(Verdict, String), usize>,
    priorities: BTreeMap<Priority, usize>,
    next_steps: BTreeMap<String, usize>,
    /// The first alerts of the highest priorities, each as a line.
    to_look_at: Vec<(Priority, String)>,
}

impl Tally {
    /// Counts one alert.
    pub fn add(&mut self, alert: &RedactedAlert, judgement: &Judgement) {
        let class = judgement.class.as_deref().unwrap_or(NO_CLASS).to_owned();
        *self.verdicts.entry((judgement.verdict, class)).or_default() += 1;
        let priority = Priority::of(alert, judgement);
        *self.priorities.entry(priority).or_default() += 1;
        let place = self
            .to_look_at
            .partition_point(|(other, _)| *other >= priority);
        if priority >= Priority::Medium && place < MOST_TO_LOOK_AT {
            self.to_look_at
                .insert(place, (priority, request_and_grounds(alert, judgement)));
            self.to_look_at.truncate(MOST_TO_LOOK_AT);
        }
        if let Some(step) = judgement.next_step() {
            *self.next_steps.entry(step).or_default() += 1;
        }
    }

    /// How many alerts were counted.
    pub fn total(&self) -> usize {
        self.verdicts.values().sum()
    }

    /// How many have this priority or a higher one.
    pub fn at_or_above(&self, least: Priority) -> usize {
        self.priorities.range(least..).map(|(_, count)| count).sum()
    }

    fn write_verdicts(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "{:VERDICT_WIDTH$}  {:>7}  By class",
            "Verdict", "Alerts"
        )?;
        let verdicts: BTreeSet<_> = self.verdicts.keys().map(|(verdict, _)| *verdict).collect();
        for verdict in verdicts {
            let classes = || self.verdicts.iter().filter(|((of, _), _)| *of == verdict);
            let by_class: Vec<_> = classes()
                .map(|((_, class), count)| format!("{class} {count}"))
                .collect();
            writeln!(
                out,
                "{:VERDICT_WIDTH$}  {:>7}  {}",
                verdict.code(),
                classes().map(|(_, count)| count).sum::<usize>(),
                by_class.join(", ")
            )?;
        }
        writeln!(out, "{:VERDICT_WIDTH$}  {:>7}", "Total", self.total())
    }

    fn write_priorities(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "\n{:VERDICT_WIDTH$}  {:>7}   Share",
            "Priority", "Alerts"
        )?;
        for (priority, count) in self.priorities.iter().rev() {
            let share = 100.0 * *count as f64 / self.total() as f64;
            writeln!(out, "{priority:VERDICT_WIDTH$}  {count:>7}  {share:>5.1}%")?;
        }
        Ok(())
    }

    /// The steps that would settle the most alerts come first.
    fn write_next_steps(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut steps = Vec::from_iter(&self.next_steps);
        steps.sort_by_key(|(_, count)| Reverse(**count));
        if !steps.is_empty() {
            writeln!(out, "\n{:>7}  Next step", "Alerts")?;
        }
        for (step, count) in steps {
            writeln!(out, "{count:>7}  {step}")?;
        }
        Ok(())
    }

    fn write_what_needs_a_look(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pressing = self.at_or_above(Priority::Medium);
        let share = 100.0 * (self.total() - pressing) as f64 / self.total() as f64;
        write!(out, "\n{share:.1}% are cleared or of low priority. ")?;
        match pressing {
            0 => writeln!(out, "No alert needs a look.")?,
            1 => writeln!(out, "1 alert needs a look:")?,
            2..=MOST_TO_LOOK_AT => writeln!(out, "{pressing} alerts need a look:")?,
            _ => writeln!(out, "{pressing} alerts need a look, these first:")?,
        }
        for (priority, line) in &self.to_look_at {
            writeln!(out, "  {priority:8}  {line}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_verdicts(out)?;
        self.write_priorities(out)?;
        self.write_next_steps(out)?;
        self.write_what_needs_a_look(out)?;
        write!(out, "\n{LIMITATION}")
    }
}
