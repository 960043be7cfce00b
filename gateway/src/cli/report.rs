//! Verdicts for a person at a terminal.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use sentinelsandbox_engine::twin::TwinAnswer;
use sentinelsandbox_engine::{
    Exhibit, Explanation, Judgement, LIMITATION, Priority, RedactedAlert, Verdict, neutralise,
};

const VERDICT_WIDTH: usize = 33;
const LONGEST_INPUT: usize = 70;
const NO_CLASS: &str = "-";

/// One alert on one line: the verdict and the priority, then the input that acted or the reason
/// that none did.
pub fn line(alert: &RedactedAlert, judgement: &Judgement) -> String {
    let grounds = match &judgement.evidence {
        Some(evidence) => {
            let input: String = evidence.input.chars().take(LONGEST_INPUT).collect();
            format!("{} = {input}", evidence.parameter)
        }
        None => match judgement.cause(alert) {
            Some(cause) => {
                let cause: String = cause.chars().take(LONGEST_INPUT).collect();
                format!("{}: {cause}", judgement.reason)
            }
            None => judgement.reason.clone(),
        },
    };
    let request = [&alert.method, &alert.path]
        .map(|part| part.as_deref().unwrap_or("-"))
        .join(" ");
    let request: String = request.chars().take(LONGEST_INPUT).collect();
    let class = judgement.class.as_deref().unwrap_or(NO_CLASS);
    format!(
        "{:VERDICT_WIDTH$}  {:8}  {class:14}  {}  {request}  {grounds}",
        judgement.verdict.code(),
        Priority::of(alert, judgement),
        alert.id
    )
}

/// The verdict, and the deciding trial or else the first ones, each beside its control.
pub fn explained(alert: &RedactedAlert, judgement: &Judgement, trials: &[Explanation]) -> String {
    let mut text = format!("{}\n  {}\n", line(alert, judgement), judgement.summary);
    if let Some(evidence) = &judgement.evidence
        && !evidence.decoding.is_empty()
    {
        text += &format!("  Decoded by: {}\n", evidence.decoding.join(", then "));
    }
    if let Some(step) = judgement.next_step() {
        text += &format!("  Next step: {step}\n");
    }
    if let Some(mirror) = &judgement.mirror {
        text += &format!("  Mirror: {mirror}\n");
    }
    let shown = if judgement.evidence.is_some() {
        &trials[trials.len().saturating_sub(1)..]
    } else {
        trials
    };
    let side = |name: &str, exhibit: &Exhibit| {
        format!(
            "    {name:12}{}\n    {:12}-> {}\n",
            neutralise(&exhibit.built),
            "",
            neutralise(&exhibit.result)
        )
    };
    for trial in shown {
        let parameter = neutralise(&trial.parameter);
        text += &format!(
            "\n  {}: {parameter} in the {} context, on {}\n",
            trial.class,
            trial.context,
            trial.interpreter_name.title()
        );
        text += &(side("vulnerable", &trial.vulnerable) + &side("control", &trial.control));
    }
    if judgement.evidence.is_none() && shown.len() < judgement.trials as usize {
        text += &format!(
            "\n  These are the first {} of {} trials.\n",
            shown.len(),
            judgement.trials
        );
    }
    text
}

/// A twin's answer, as lines that follow its alert's.
pub fn twin(answer: &TwinAnswer) -> String {
    let mut text = format!(
        "\n  twin {}: {}. {}",
        answer.name,
        answer.result.code(),
        answer.summary
    );
    if let Some(evidence) = &answer.evidence {
        let (parameter, observed) = (&evidence.parameter, &evidence.observed);
        text += &format!("\n    parameter   {parameter}\n    as logged   {observed}");
        if let Some(control) = &evidence.control {
            text += &format!("\n    control     {control}");
        }
    }
    text
}

/// Counts by verdict and class, by priority, and by next step.
#[derive(Default)]
pub struct Tally {
    verdicts: BTreeMap<(Verdict, String), usize>,
    priorities: BTreeMap<Priority, usize>,
    next_steps: BTreeMap<String, usize>,
}

impl Tally {
    /// Counts one alert.
    pub fn add(&mut self, alert: &RedactedAlert, judgement: &Judgement) {
        let class = judgement.class.as_deref().unwrap_or(NO_CLASS).to_owned();
        *self.verdicts.entry((judgement.verdict, class)).or_default() += 1;
        let priority = Priority::of(alert, judgement);
        *self.priorities.entry(priority).or_default() += 1;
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
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_verdicts(out)?;
        self.write_priorities(out)?;
        self.write_next_steps(out)?;
        write!(out, "\n{LIMITATION}")
    }
}
