//! One Elastic document: an alert as a rule action sends it, or a search hit.

use sentinelsandbox_model::Alert;
use serde_json::Value;

use super::origin::{ID, INDEX, SPACE, SUPPRESSES};
use crate::record::aggregate::mark_as_one_of_several;
use crate::record::{JsonFields, Origin, class};

/// The field that every alert of Kibana's has.
const UUID: &str = "kibana.alert.uuid";
/// The field that counts the later events that a suppressing rule has added to an alert.
const SUPPRESSED_COUNT: &str = "kibana.alert.suppression.docs_count";

/// One Elastic document.
pub struct SearchHit<'a> {
    /// The whole hit, which holds `_id` and `_index`.
    outer: JsonFields<'a>,
    /// The event's own fields.
    pub source: JsonFields<'a>,
}

impl<'a> SearchHit<'a> {
    /// Whether a JSON value is an Elastic document.
    pub fn is_one(document: &Value) -> bool {
        let has = |key| document.get(key).is_some();
        (has("_id") && (has("_index") || has("_source"))) || JsonFields(document).has(UUID)
    }

    pub fn new(document: &'a Value) -> Self {
        let outer = JsonFields(document);
        // A rule action puts the event's fields beside `_id`, and Beats has one named `fields`.
        let is_flat = outer.has(UUID) || document.get("@timestamp").is_some();
        let source = if is_flat {
            document
        } else if document["_source"].is_object() {
            &document["_source"]
        } else if document["fields"].is_object() {
            &document["fields"]
        } else {
            document
        };
        Self {
            outer,
            source: JsonFields(source),
        }
    }

    /// The id by which Kibana finds the alert.
    pub fn id(&self) -> Option<String> {
        self.outer
            .first(&["_id"])
            .or_else(|| self.source.first(&[UUID]))
    }

    /// What is needed to find it again. `rule_space` serves if it names no space itself.
    pub fn origin(&self, id: &str, rule_space: Option<String>) -> Origin {
        let mut origin = Origin::new();
        origin.insert(ID.to_owned(), id.to_owned());
        if let Some(index) = self.outer.first(&["_index"]) {
            origin.insert(INDEX.to_owned(), index);
        }
        if let Some(space) = self.source.first(&["kibana.space_ids"]).or(rule_space) {
            origin.insert(SPACE.to_owned(), space);
        }
        if self.source.has(SUPPRESSED_COUNT) {
            origin.insert(SUPPRESSES.to_owned(), true.to_string());
        }
        origin
    }

    /// Adds to its alert what Kibana's rule knows and the log does not.
    pub fn describe(&self, alert: &mut Alert) {
        let rule_name = self
            .source
            .first(&["kibana.alert.rule.name", "signal.rule.name"]);
        class::fall_back_on(&mut alert.rule, rule_name);
        if alert.time.is_none() {
            alert.time = self
                .source
                .first(&["kibana.alert.original_time", "@timestamp"]);
        }
        if self.stands_for_several_events() {
            mark_as_one_of_several(alert);
        }
    }

    /// Whether a suppressing, threshold or sequence rule raised it on more than one event.
    ///
    /// Such an alert shows one event's fields, or only those that all of them share.
    fn stands_for_several_events(&self) -> bool {
        let ancestors = self.source.list("kibana.alert.ancestors");
        let events = ancestors.filter(|ancestor| ancestor.is("type", "event"));
        self.may_exceed(SUPPRESSED_COUNT, 0)
            || self.may_exceed("kibana.alert.threshold_result.count", 1)
            || events.count() > 1
    }

    /// Whether a count is over a limit, or is there and cannot be read.
    fn may_exceed(&self, field: &str, limit: u64) -> bool {
        let Some(text) = self.source.text(field) else {
            return false;
        };
        match text.parse::<u64>() {
            Ok(count) => count > limit,
            Err(_) => true,
        }
    }
}
