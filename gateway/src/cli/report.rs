//! Verdicts for a person at a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use sentinelsandbox_engine::{
    Exhibit, Explanation, Judgement, LIMITATION, RedactedAlert, Verdict, neutralise,
};

const VERDICT_WIDTH: usize = 33;
const LONGEST_INPUT: usize = 70;
const NO_CLASS: &str = "-";

/// One alert on one line: the verdict, then the input that acted or the reason that none did.
pub fn line(alert: &RedactedAlert, judgement: &Judgement) -> String {
    let grounds = match &judgement.evidence {
        Some(evidence) => {
            let input: String = evidence.input.chars().take(LONGEST_INPUT).collect();
            format!("{} = {input}", evidence.parameter)
        }
        None => judgement.reason.clone(),
    };
    let request = [&alert.method, &alert.path]
        .map(|part| part.as_deref().unwrap_or("-"))
        .join(" ");
    let request: String = request.chars().take(LONGEST_INPUT).collect();
    let class = judgement.class.as_deref().unwrap_or(NO_CLASS);
    format!(
        "{:VERDICT_WIDTH$}  {class:14}  {}  {request}  {grounds}",
        judgement.verdict.code(),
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

/// Counts by verdict and class.
#[derive(Default)]
pub struct Tally(BTreeMap<(Verdict, String), usize>);

impl Tally {
    /// Counts one judgement.
    pub fn add(&mut self, judgement: &Judgement) {
        let class = judgement.class.as_deref().unwrap_or(NO_CLASS).to_owned();
        *self.0.entry((judgement.verdict, class)).or_default() += 1;
    }

    /// How many judgements were counted.
    pub fn total(&self) -> usize {
        self.0.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "{:VERDICT_WIDTH$}  {:>7}  By class",
            "Verdict", "Alerts"
        )?;
        let verdicts: BTreeSet<_> = self.0.keys().map(|(verdict, _)| *verdict).collect();
        for verdict in verdicts {
            let classes = || self.0.iter().filter(|((of, _), _)| *of == verdict);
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
        write!(
            out,
            "{:VERDICT_WIDTH$}  {:>7}\n\n{LIMITATION}",
            "Total",
            self.total()
        )
    }
}
