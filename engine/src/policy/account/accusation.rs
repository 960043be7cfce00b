//! What the rules that fired, and the request as a whole, say about an alert's inputs.

use sentinelsandbox_model::inputs::{Candidate, is_ambiguous};
use sentinelsandbox_model::{Alert, Location, MOST_UPLOADS};

use super::excess;
use super::meaning::Subject;
use super::unaccounted::Unaccounted;
use crate::policy::labels::labelled_classes;

/// What an alert says of its inputs, beside their text.
pub struct Accusation {
    /// What the rules that fired are about.
    pub(super) subjects: Vec<Subject>,
    /// The places that they matched. Empty if the log does not say.
    pub(super) matched: Vec<Location<'static>>,
    pub(super) is_route_mirrored: bool,
    /// Whether the request asks the server to store its body at its path.
    pub(super) is_put: bool,
    pub(super) has_query: bool,
    /// What is wrong with the request as a whole, whatever its inputs are one by one.
    pub(super) doubt_about_whole: Option<(Unaccounted, Option<Candidate>)>,
}

impl Accusation {
    /// `likely_class` stands in for the label of a rule that names no class.
    pub fn new(
        alert: &Alert,
        inputs: &[&Candidate],
        likely_class: Option<&str>,
        is_route_mirrored: bool,
    ) -> Self {
        let rule = &alert.rule;
        let classes = labelled_classes(rule).chain(likely_class.map(str::to_owned));
        let request = alert.request.as_ref();
        let method = request.and_then(|request| request.method.as_deref());
        let query = request.and_then(|request| request.query.as_deref());
        // A PHP application's router is what reads a request to be taken for a `PUT`. It is run,
        // and not replaced.
        let path = request.and_then(|request| request.path.as_deref());
        let is_to_a_router = path.is_some_and(|path| path.ends_with("/index.php"));
        Self {
            subjects: classes.filter_map(|class| Subject::of(&class)).collect(),
            matched: rule.matched.iter().cloned().map(Location::parse).collect(),
            is_route_mirrored,
            doubt_about_whole: doubt_about_whole(alert, inputs),
            has_query: query.is_some_and(|query| !query.is_empty()),
            is_put: method.is_some_and(|method| method.eq_ignore_ascii_case("PUT"))
                || (!is_to_a_router && inputs.iter().any(|input| asks_for_put(input))),
        }
    }

    /// Whether a rule may have matched this input. Logs spell names in many ways, so only headers
    /// and cookies are ever ruled out, and only by a log that names other places.
    pub(super) fn may_point_at(&self, input: &Candidate) -> bool {
        let place = input.location.as_str();
        let is_in_headers = place.starts_with("header") || place.starts_with("cookie");
        let is_elsewhere = |matched: &Location| {
            matched.collection_mentions(&["arg", "query", "body", "path", "uri", "url"])
        };
        !is_in_headers || self.matched.is_empty() || !self.matched.iter().all(is_elsewhere)
    }
}

/// Whether it is a header or a parameter by which a framework takes the request for a `PUT`.
fn asks_for_put(input: &Candidate) -> bool {
    input.name.to_lowercase().contains("method") && input.text.trim().eq_ignore_ascii_case("PUT")
}

/// Why the request may be an attack even if each of its inputs is data, with the input that shows it.
fn doubt_about_whole(
    alert: &Alert,
    inputs: &[&Candidate],
) -> Option<(Unaccounted, Option<Candidate>)> {
    if let Some(input) = excess::first_excessive(inputs) {
        return Some((Unaccounted::Excess, Some(input.clone())));
    }
    let request = alert.request.as_ref()?;
    // Harmless files must not push another out of the analysis.
    if alert.uploads().len() > MOST_UPLOADS {
        return Some((Unaccounted::Excess, None));
    }
    if request.body.as_deref().is_some_and(excess::nests_deeply) {
        return Some((Unaccounted::Excess, None));
    }
    is_ambiguous(request).then_some((Unaccounted::Ambiguous, None))
}
