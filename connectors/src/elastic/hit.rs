//! One Elastic document: an alert as a rule action sends it, or a search hit.

use sentinelsandbox_engine::{Alert, Fidelity};
use serde_json::Value;

use super::{ID, INDEX, SPACE, SUPPRESSES, envelope};
use crate::fields::Fields;
use crate::intake::{self, Origin, Reading, Received, Unreadable};
use crate::{class, target};

const UUID: &str = "kibana.alert.uuid";
const SUPPRESSED_COUNT: &str = "kibana.alert.suppression.docs_count";

pub struct Hit<'a> {
    /// Holds `_id` and `_index`.
    outer: Fields<'a>,
    source: Fields<'a>,
}

impl<'a> Hit<'a> {
    pub fn is_one(document: &Value) -> bool {
        let has = |key| document.get(key).is_some();
        (has("_id") && (has("_index") || has("_source"))) || Fields(document).has(UUID)
    }

    pub fn new(document: &'a Value) -> Self {
        let inner = ["_source", "fields"]
            .iter()
            .find_map(|key| document.get(key).filter(|inner| inner.is_object()));
        // A rule action puts the event's fields beside `_id`, and Beats has one named `fields`.
        let is_flat = Fields(document).has(UUID) || document.get("@timestamp").is_some();
        Self {
            outer: Fields(document),
            source: Fields(inner.filter(|_| !is_flat).unwrap_or(document)),
        }
    }

    /// Its one alert, or none if it was raised on our own verdict.
    pub fn received(
        &self,
        reading: &Reading,
        rule_space: Option<&str>,
    ) -> Result<Vec<Received>, Unreadable> {
        let id = self
            .outer
            .first(&["_id"])
            .or_else(|| self.source.first(&[UUID]));
        let found = match (intake::alert_in(self.source, reading), &id) {
            (found, None) => found.ok_or_else(envelope::no_alert),
            // One odd document must not cost a summary its other alerts: it is judged as having no request.
            (found, Some(_)) => Ok(found.unwrap_or_default()),
        };
        let mut all = intake::unless_echo(self.source, found.map(|alert| vec![alert.into()]))?;
        for Received { alert, origin } in &mut all {
            self.describe(alert);
            if let Some(id) = &id {
                alert.id.clone_from(id);
                *origin = self.origin(id, rule_space);
            }
        }
        Ok(all)
    }

    fn origin(&self, id: &str, rule_space: Option<&str>) -> Origin {
        let known = [
            (ID, Some(id.to_owned())),
            (INDEX, self.outer.first(&["_index"])),
            (
                SPACE,
                self.source
                    .first(&["kibana.space_ids"])
                    .or(rule_space.map(str::to_owned)),
            ),
            (
                SUPPRESSES,
                self.source.has(SUPPRESSED_COUNT).then(|| true.to_string()),
            ),
        ];
        known
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect()
    }

    /// Adds what Kibana's rule knows and the log does not.
    fn describe(&self, alert: &mut Alert) {
        class::fall_back_on(
            &mut alert.rule,
            self.source
                .first(&["kibana.alert.rule.name", "signal.rule.name"]),
        );
        alert.time = alert.time.take().or_else(|| {
            self.source
                .first(&["kibana.alert.original_time", "@timestamp"])
        });
        if let Some(request) = alert
            .request
            .as_mut()
            .filter(|_| self.stands_for_several_events())
        {
            target::mark_all(request, Fidelity::Cut);
        }
    }

    /// Threshold, sequence and suppressing rules show one event's fields, or only those that all of them share.
    fn stands_for_several_events(&self) -> bool {
        let is_event =
            |ancestor: &Fields| ancestor.text("type").is_some_and(|kind| kind == "event");
        let is_over = |field, most: u64| {
            self.source
                .text(field)
                .is_some_and(|count| !count.parse().is_ok_and(|count: u64| count <= most))
        };
        is_over(SUPPRESSED_COUNT, 0)
            || is_over("kibana.alert.threshold_result.count", 1)
            || self
                .source
                .list("kibana.alert.ancestors")
                .filter(is_event)
                .count()
                > 1
    }
}
