//! The rules that turn what the examiner found into a twin's answer.
//!
//! `no_effect` lowers an alert's priority, so it takes everything: an input that arrived, a whole
//! request, and nothing that the observers could have missed.

use sentinelsandbox_model::redaction::{MASK, may_be_quoted, redact};
use sentinelsandbox_model::{Alert, Judgement, TwinAnswer, TwinEvidence, TwinResult, build};
use sentinelsandbox_protocol::twin::{BlindSpot, Conclusion, Effect, Sink, TwinDoubt};

use super::file::Twin;
use super::replay_plan::ReplayPlan;
use crate::policy::classes_with_signs;

/// The classes whose attacks end at a sink that is observed, or that say nothing of an input.
const OBSERVED_CLASSES: [&str; 13] = [
    "sqli",
    "sql_dialect",
    "sql_statement",
    "xss",
    "cmdi",
    "lfi",
    "path_traversal",
    "ssrf",
    "jndi",
    "xxe",
    "remote_inclusion",
    "protocol",
    "scanner",
];
/// The classes whose attacks run inside the application's process, where only their result shows.
const EVALUATED_CLASSES: [&str; 3] = ["template", "code_injection", "java"];
/// How many values in one piece of evidence are checked for secrets. Each takes a pass over all.
const MOST_CHECKED: usize = 200;

/// All that is known of one replay.
pub struct Replayed {
    pub conclusion: Conclusion,
    pub blind_spots: Vec<BlindSpot>,
    pub status: Option<u16>,
    /// What the application answered to the control.
    pub control_status: Option<u16>,
}

/// An answer with no status and no evidence.
pub fn answer(
    twin: &Twin,
    result: TwinResult,
    reason: &str,
    summary: impl Into<String>,
) -> TwinAnswer {
    build::twin_answer(twin.name(), twin.image(), result, reason, summary.into())
}

pub fn decide(
    twin: &Twin,
    alert: &Alert,
    judgement: &Judgement,
    plan: &ReplayPlan,
    replayed: &Replayed,
) -> TwinAnswer {
    let mut decided = if let Some(effect) = &replayed.conclusion.effect {
        let (_, deed) = class_and_deed(effect.sink);
        let summary =
            format!("The input {deed} on this build, and a harmless one in its place did not.");
        let mut decided = answer(twin, TwinResult::Effect, "effect_observed", summary);
        decided.evidence = Some(evidence(effect, plan));
        decided
    } else if let Some((reason, summary)) = objection(alert, judgement, plan, replayed) {
        answer(twin, TwinResult::NotReached, reason, summary)
    } else {
        let place = match replayed.conclusion.marker_seen_at {
            Some(Sink::Statement) => "the database",
            Some(Sink::Program) => "a program's command line",
            Some(Sink::File) => "a file's path",
            Some(Sink::Connection) => "a request to another server",
            Some(Sink::Page) | None => "the response",
        };
        let summary = format!(
            "A harmless value in this parameter reaches {place}, and the input did nothing."
        );
        answer(twin, TwinResult::NoEffect, "arrived_inert", summary)
    };
    decided.status = replayed.status;
    decided
}

/// The answer when the values that were followed did nothing, and the rest is not harmless.
pub fn with_another_input(twin: &Twin, replayed: &Replayed) -> TwinAnswer {
    let summary = "The input that was followed did nothing, but the fixtures do not clear the rest of the request.";
    let mut decided = answer(twin, TwinResult::NotReached, "another_input", summary);
    decided.status = replayed.status;
    decided
}

/// The first reason why a request that had no effect was not shown to be harmless.
fn objection(
    alert: &Alert,
    judgement: &Judgement,
    plan: &ReplayPlan,
    replayed: &Replayed,
) -> Option<(&'static str, String)> {
    let conclusion = &replayed.conclusion;
    if let Some(doubt) = conclusion.doubt {
        return Some(("unsettled", doubt_in_words(doubt).to_owned()));
    }
    if !replayed.blind_spots.is_empty() {
        let words: Vec<_> = replayed
            .blind_spots
            .iter()
            .map(|spot| blind_spot_in_words(*spot))
            .collect();
        return Some((
            "blind_spot",
            format!("No effect was seen, but {}.", words.join(", and ")),
        ));
    }
    if plan.markers.is_empty() {
        let summary = format!(
            "The request has no value to follow, and {}.",
            answered(replayed.status)
        );
        return Some(("no_suspect", summary));
    }
    if conclusion.marker_seen_at.is_none() {
        let status = replayed.control_status;
        let summary = format!(
            "A harmless value in the input's place was seen nowhere, and {}. {}",
            answered(status),
            remedy(status)
        );
        return Some(("not_seen", summary));
    }
    if !alert.missing_parts().is_empty() || plan.is_cut_short {
        let summary = "No effect was seen, but the log does not hold the whole request, or it has too many inputs to follow.";
        return Some(("request_incomplete", summary.to_owned()));
    }
    if judgement.verdict.is_cleared() {
        return None;
    }
    if judgement.class.is_none() && judgement.reason != "no_class_suspected" {
        let summary = "No effect was seen, but nothing says what kind of attack the input may be.";
        return Some(("blind_spot", summary.to_owned()));
    }
    let is_observed = |class: &str| {
        OBSERVED_CLASSES.contains(&class)
            || (EVALUATED_CLASSES.contains(&class) && conclusion.is_input_seen)
    };
    // One value can hold two attacks, and the verdict names only the first.
    let signs = classes_with_signs(&plan.candidates);
    let class = judgement
        .class
        .iter()
        .cloned()
        .chain(signs)
        .find(|it| !is_observed(it))?;
    let summary = format!(
        "No effect was seen, but an attack of the class {class} can act where no observer looks."
    );
    Some(("blind_spot", summary))
}

fn answered(status: Option<u16>) -> String {
    match status {
        Some(status) => format!("the application answered {status}"),
        None => "the application did not answer".to_owned(),
    }
}

fn remedy(status: Option<u16>) -> &'static str {
    match status.unwrap_or_default() {
        300..400 | 401 => "If that leads to a sign-in, add `[[steps]]` that sign in.",
        403 | 419 => "Add `[[steps]]` that sign in, or a `[csrf]` table.",
        404 | 405 | 410 => {
            "This build lacks the route, or the data that it needs; add `[[steps]]` that make the data."
        }
        400 | 422 => "The application may refuse any such value before it uses it.",
        500.. => "Check that the twin has the data and the services that this route needs.",
        _ => {
            "If the route needs a sign-in or data, add `[[steps]]`; if the value is shown later, add that page to `afterwards`. A route that takes only listed values answers like this too."
        }
    }
}

fn doubt_in_words(doubt: TwinDoubt) -> &'static str {
    match doubt {
        TwinDoubt::BrokenStatement => {
            "The input broke a statement, which then did not parse. That is no effect, but another input may have one."
        }
        TwinDoubt::UnquotedInShell => {
            "A shell read the input as more than one word. No command was added, but another input may add one."
        }
        TwinDoubt::UnexplainedAction => {
            "The request started a program or made a connection that its control did not, and that the input does not name."
        }
        TwinDoubt::FetchedLink => {
            "The application fetched a plain link to a public host, which it may be meant to do. An internal address may have an effect."
        }
        TwinDoubt::UnplacedFile => {
            "The request opened a file that the input names, and the control did not show where such files belong."
        }
        TwinDoubt::UnopenedFile => {
            "The application looked for a file that the input names, outside its place, and did not open it. The twin may lack a file that production has."
        }
        TwinDoubt::DormantScript => {
            "The input became script in a page, which did not parse or is not run there. Another input may run."
        }
    }
}

/// What cannot be seen, as a clause.
pub fn blind_spot_in_words(blind_spot: BlindSpot) -> &'static str {
    match blind_spot {
        BlindSpot::Sqlite => {
            "the application runs SQLite in its own process, where statements cannot be seen"
        }
        BlindSpot::UnreadableLink => {
            "its link to the database is encrypted or compressed, which must be turned off for statements to be seen"
        }
        BlindSpot::OtherDatabase => {
            "it talks to a database other than the twin's on 127.0.0.1, whose statements cannot be seen"
        }
        BlindSpot::FullRecord => "it did more than can be recorded",
        BlindSpot::UnreadResponse => "a response was late, packed or longer than 4 MiB",
    }
}

fn class_and_deed(sink: Sink) -> (&'static str, &'static str) {
    match sink {
        Sink::Statement => ("sqli", "changed a statement's logic"),
        Sink::Program => ("cmdi", "ran as a command"),
        Sink::File => ("path_traversal", "opened a file outside its place"),
        Sink::Connection => ("ssrf", "made a connection"),
        Sink::Page => ("xss", "ran as script in a page"),
    }
}

fn evidence(effect: &Effect, plan: &ReplayPlan) -> TwinEvidence {
    let input = plan.inputs.get(effect.input);
    let candidate = input.and_then(|input| plan.candidates.get(input.candidate?));
    // What was built may hold any of the request's values, and no longer has their names.
    let secrets: Vec<_> = plan
        .candidates
        .iter()
        .filter(|other| other.is_given_value() && effect.observed.contains(&other.text))
        .take(MOST_CHECKED)
        .filter(|other| !may_be_quoted(other, &plan.candidates))
        .collect();
    let shown = |text: &str| {
        redact(&secrets.iter().fold(text.to_owned(), |text, secret| {
            text.replace(&secret.text, MASK)
        }))
    };
    let is_secret = candidate.is_some_and(|candidate| !may_be_quoted(candidate, &plan.candidates));
    let parameter = match candidate {
        Some(candidate) => candidate.location.as_str(),
        None => input.map_or("", |input| &input.name),
    };
    let observed = if is_secret {
        MASK.to_owned()
    } else {
        shown(&effect.observed)
    };
    let mut evidence = build::twin_evidence(class_and_deed(effect.sink).0, parameter, observed);
    evidence.control = effect.control.as_deref().map(shown);
    evidence
}
