//! The `kibana_alert` destination: a tag and a note on the alert itself, and its closing.

use async_trait::async_trait;
use http::Method;
use sentinelsandbox_model::Verdict;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, ApiKey, Kibana, RouteAdvice};
use super::origin::{ID, SPACE, SUPPRESSES};
use crate::delivery::Segment;
use crate::delivery::annotation;
use crate::delivery::{
    self, Address, Closing, DeliveryError, Destination, DestinationKind, Notice, Transport,
};
use crate::record::JsonFields;

pub const KIND: DestinationKind = DestinationKind {
    name: "kibana_alert",
    main_settings: &["url", "api_key"],
    build: delivery::from_settings::<KibanaAlert>,
};

const ALERTS: RouteAdvice = RouteAdvice {
    forbidden: "the API key needs Kibana's Security privilege for alerts in this space, \
                and `write` on its alerts index",
    absent: "`url` must be Kibana's address, not Elasticsearch's, and the space must exist",
};
const NOTES: RouteAdvice = RouteAdvice {
    forbidden: "the API key needs Kibana's Notes privilege in this space, or the limit on notes is \
                reached; set `note` to false to do without them",
    absent: "this Kibana has no notes API, so set `note` to false",
};
/// An id that no alert has, so that a test changes nothing.
const NO_ALERT: &str = "sentinelsandbox-connection-test";

/// The settings of a `kibana_alert` destination.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KibanaAlert {
    /// Kibana's address, with its base path if it has one, and without `/s/SPACE`.
    url: Address,
    /// An API key that may change security alerts and, for notes, read and write those.
    api_key: ApiKey,
    /// The space that a test checks, and in which an alert that names none is looked for.
    /// By default the default space.
    space: Option<Segment>,
    /// Add the verdict's sentence as a note, besides the tag. On by default.
    note: Option<bool>,
    /// Close an alert that is cleared, unless its rule suppresses later events into it.
    /// Off by default.
    #[serde(default)]
    close_cleared: bool,
    /// Close one of low priority too. Off by default.
    #[serde(default)]
    close_low: bool,
}

impl KibanaAlert {
    fn kibana<'a>(
        &'a self,
        space: Option<&'a Segment>,
        transport: &'a dyn Transport,
    ) -> Kibana<'a> {
        Kibana {
            url: &self.url,
            api_key: &self.api_key,
            space: space.or(self.space.as_ref()),
            transport,
        }
    }

    fn adds_notes(&self) -> bool {
        self.note.unwrap_or(true)
    }

    fn new_status(&self, notice: &Notice) -> Option<&'static str> {
        let closing = Closing::new(self.close_cleared, self.close_low);
        if notice.origin.contains_key(SUPPRESSES) {
            None
        } else if closing.closes(notice) {
            Some("closed")
        } else {
            closing.reopens(notice).then_some("open")
        }
    }

    async fn show(&self, notice: &Notice, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let Some(id) = from_origin(notice, ID)? else {
            return Err(DeliveryError::permanent(
                "the alert came with no `_id`: have the rule's action send `context.alerts`",
            ));
        };
        let space = from_origin(notice, SPACE)?;
        let kibana = self.kibana(space.as_ref(), transport);
        let verdict = notice.judgement.verdict;

        expect_found(tag(&kibana, id.as_str(), verdict).await?)?;
        if self.adds_notes() {
            add_note(&kibana, id.as_str(), notice).await?;
        }
        if let Some(status) = self.new_status(notice) {
            let change = json!({"signal_ids": [id.as_str()], "status": status});
            expect_found(update(&kibana, "status", change).await?)?;
        }
        Ok(())
    }
}

#[async_trait]
impl Destination for KibanaAlert {
    fn address(&self) -> String {
        self.url.origin()
    }

    fn subject(&self, notice: &Notice) -> Option<String> {
        notice.origin.get(ID).cloned()
    }

    async fn deliver(
        &self,
        notices: &[Notice],
        transport: &dyn Transport,
    ) -> Result<(), DeliveryError> {
        for notice in notices {
            self.show(notice, transport).await?;
        }
        Ok(())
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), DeliveryError> {
        let kibana = self.kibana(None, transport);
        tag(&kibana, NO_ALERT, Verdict::Inconclusive).await?;
        if self.adds_notes() {
            notes(&kibana, NO_ALERT).await?;
        }
        Ok(())
    }
}

/// A value of a verdict's origin, if it has one. It must be safe to put in a URL.
fn from_origin(notice: &Notice, key: &str) -> Result<Option<Segment>, DeliveryError> {
    let Some(value) = notice.origin.get(key) else {
        return Ok(None);
    };
    match Segment::parse(value) {
        Some(segment) => Ok(Some(segment)),
        None => Err(DeliveryError::Permanent(format!(
            "the alert's {key} holds characters that Kibana never puts there"
        ))),
    }
}

/// Tags an alert with its verdict, and gives the number of alerts that now have the tag.
///
/// A later verdict takes an earlier clearing's tag away. No other tag is ever removed.
async fn tag(kibana: &Kibana<'_>, id: &str, verdict: Verdict) -> Result<u64, DeliveryError> {
    let mut stale = Vec::new();
    if verdict != Verdict::NotReproduced {
        stale.push(annotation::label(Verdict::NotReproduced));
    }
    let tags = json!({"tags_to_add": [annotation::label(verdict)], "tags_to_remove": stale});
    update(kibana, "tags", json!({"ids": [id], "tags": tags})).await
}

/// Changes alerts, and gives the number that now have the change. Kibana answers 200 even for none.
async fn update(kibana: &Kibana<'_>, route: &str, change: Value) -> Result<u64, DeliveryError> {
    let path = format!("/api/detection_engine/signals/{route}");
    let result = kibana
        .call(Method::POST, &path, Some(change), &ALERTS)
        .await?;
    let updated = result["updated"]
        .as_u64()
        .ok_or_else(|| api::not_from("Kibana"))?;
    let count = |name| result[name].as_u64().unwrap_or_default();
    if count("version_conflicts") > 0 {
        Err(api::edited_meanwhile())
    } else if result["timed_out"] == true || JsonFields(&result).list("failures").next().is_some() {
        Err(DeliveryError::retry(
            "Elasticsearch could not update the alert: check the health of the alerts index",
        ))
    } else {
        Ok(updated.saturating_add(count("noops")))
    }
}

fn expect_found(changed: u64) -> Result<(), DeliveryError> {
    if changed == 0 {
        return Err(DeliveryError::permanent(
            "Kibana updated nothing: \
             its space has no alert with this `_id` that the API key can read",
        ));
    }
    Ok(())
}

/// The text of each note on an alert.
async fn notes(kibana: &Kibana<'_>, id: &str) -> Result<Vec<String>, DeliveryError> {
    let path = format!("/api/note?documentIds={id}");
    let found = kibana.call(Method::GET, &path, None, &NOTES).await?;
    let notes = found["notes"]
        .as_array()
        .ok_or_else(|| api::not_from("Kibana"))?;
    Ok(notes
        .iter()
        .filter_map(|note| JsonFields(note).text("note"))
        .collect())
}

/// Adds the verdict as a note. Kibana drops no repeats, so a retry first looks for the earlier
/// note.
async fn add_note(kibana: &Kibana<'_>, id: &str, notice: &Notice) -> Result<(), DeliveryError> {
    let text = notice.comment();
    if notice.is_retry && notes(kibana, id).await?.contains(&text) {
        return Ok(());
    }
    let note = json!({"note": {"eventId": id, "timelineId": "", "note": text}});
    let reply = kibana
        .call(Method::PATCH, "/api/note", Some(note), &NOTES)
        .await?;
    // Older versions wrap the result, and put a refusal inside a 200.
    let result = reply.pointer("/data/persistNote").unwrap_or(&reply);
    match result["code"].as_u64() {
        Some(code @ 300..) => Err(DeliveryError::Permanent(format!(
            "Kibana refused the note with code {code}: the limit on notes may be reached, \
            so set `note` to false"
        ))),
        _ if result["note"].is_object() => Ok(()),
        _ => Err(api::not_from("Kibana")),
    }
}
