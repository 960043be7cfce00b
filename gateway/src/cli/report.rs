//! Verdicts for a person at a terminal.

use sentinelsandbox_engine::twin::TwinAnswer;
use sentinelsandbox_engine::{
    Exhibit, Explanation, Judgement, Priority, RedactedAlert, neutralise,
};

pub const VERDICT_WIDTH: usize = 33;
const LONGEST_INPUT: usize = 70;
pub const NO_CLASS: &str = "-";

/// One alert on one line: the verdict and the priority, then the input that acted or the reason
/// that none did.
pub fn line(alert: &RedactedAlert, judgement: &Judgement) -> String {
    let class = judgement.class.as_deref().unwrap_or(NO_CLASS);
    format!(
        "{:VERDICT_WIDTH$}  {:8}  {class:14}  {}",
        judgement.verdict.code(),
        Priority::of(alert, judgement),
        request_and_grounds(alert, judgement)
    )
}

/// The end of an alert's [`line`]: its id, its request, and what decided it.
pub fn request_and_grounds(alert: &RedactedAlert, judgement: &Judgement) -> String {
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
    format!("{}  {request}  {grounds}", alert.id)
}

/// The verdict, and the deciding trial or else the first ones, each beside its control.
pub fn explained(alert: &RedactedAlert, judgement: &Judgement, trials: &[Explanation]) -> String {
    let mut text = format!("{}\n  {}\n", line(alert, judgement), judgement.summary);
    if let Some(evidence) = &judgement.evidence
        && !evidence.decoding.is_empty()
    {
        text += &format!("  Decoded by: {}\n", evidence.decoding.join(", then "));
    }
    for rule in alert.rules() {
        let name = rule.name.unwrap_or_default();
        let places = rule.matched.join(", ");
        let place = if places.is_empty() {
            String::new()
        } else {
            format!(" at {places}")
        };
        text += format!("  Rule {}{place}: {name}", rule.id).trim_end_matches([':', ' ']);
        text.push('\n');
    }
    if let Some(cause) = judgement.cause(alert) {
        text += &format!("  Cause: {cause}\n");
    }
    if let Some(step) = judgement.next_step() {
        text += &format!("  Next step: {step}\n");
    }
    if let Some(mirror) = &judgement.mirror {
        text += &format!("  Mirror: {mirror}\n");
    }
    if let Some(why) = &judgement.mirror_not_applied {
        text += &format!("  No mirror applied: {why}\n");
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
