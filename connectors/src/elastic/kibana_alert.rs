//! The `kibana_alert` destination: a tag and a note on the alert itself, and its closing.

use async_trait::async_trait;
use http::Method;
use sentinelsandbox_engine::Verdict;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{self, Advice, ApiKey, Kibana};
use super::{ID, SPACE, SUPPRESSES};
use crate::annotation;
use crate::delivery::{self, Address, Destination, Failure, Kind, Notice, Transport};
use crate::fields::Fields;
use crate::segment::Segment;

pub const KIND: Kind = Kind {
    name: "kibana_alert",
    main_settings: &["url", "api_key"],
    build: delivery::from_settings::<KibanaAlert>,
};

const ALERTS: Advice = Advice {
    forbidden: "the API key needs Kibana's Security privilege for alerts in this space, and `write` on its alerts index",
    absent: "`url` must be Kibana's address, not Elasticsearch's, and the space must exist",
};
const NOTES: Advice = Advice {
    forbidden: "the API key needs Kibana's Notes privilege in this space, unless `note` is false",
    absent: "this Kibana has no notes API, so set `note` to false",
};
/// The id of no alert, so that a test changes nothing.
const NO_ALERT: &str = "sentinelsandbox-connection-test";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KibanaAlert {
    /// Kibana's address, with its base path if it has one, and without `/s/SPACE`.
    url: Address,
    /// An API key that may change security alerts and, for notes, read and write those.
    api_key: ApiKey,
    /// The space that a test checks, and that an alert naming none is looked for in. By default the default space.
    space: Option<Segment>,
    /// Add the verdict's sentence as a note, besides the tag. On by default.
    note: Option<bool>,
    /// Close an alert that is cleared, unless its rule suppresses later events into it. Off by default.
    #[serde(default)]
    close_cleared: bool,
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

    async fn show(&self, notice: &Notice, transport: &dyn Transport) -> Result<(), Failure> {
        let id = from_origin(notice, ID)?.ok_or_else(|| {
            Failure::Permanent(
                "the alert came with no `_id`: have the rule's action send `context.alerts`"
                    .to_owned(),
            )
        })?;
        let space = from_origin(notice, SPACE)?;
        let kibana = self.kibana(space.as_ref(), transport);
        let verdict = notice.judgement.verdict;

        expect_found(tag(&kibana, id.as_str(), verdict).await?)?;
        if self.adds_notes() {
            add_note(&kibana, id.as_str(), notice).await?;
        }
        if self.close_cleared && notice.may_close() && !notice.origin.contains_key(SUPPRESSES) {
            expect_found(
                update(
                    &kibana,
                    "status",
                    json!({"signal_ids": [id.as_str()], "status": "closed"}),
                )
                .await?,
            )?;
        }
        Ok(())
    }
}

#[async_trait]
impl Destination for KibanaAlert {
    fn address(&self) -> String {
        self.url.origin()
    }

    async fn deliver(&self, notices: &[Notice], transport: &dyn Transport) -> Result<(), Failure> {
        for notice in notices {
            self.show(notice, transport).await?;
        }
        Ok(())
    }

    async fn test(&self, transport: &dyn Transport) -> Result<(), Failure> {
        let kibana = self.kibana(None, transport);
        tag(&kibana, NO_ALERT, Verdict::Inconclusive).await?;
        if self.adds_notes() {
            notes(&kibana, NO_ALERT).await?;
        }
        Ok(())
    }
}

fn from_origin(notice: &Notice, key: &str) -> Result<Option<Segment>, Failure> {
    let invalid = || {
        Failure::Permanent(format!(
            "the alert's {key} holds characters that Kibana never puts there"
        ))
    };
    notice
        .origin
        .get(key)
        .map(|value| Segment::parse(value).ok_or_else(invalid))
        .transpose()
}

/// A later verdict takes an earlier clearing's tag away. No other tag is ever removed.
async fn tag(kibana: &Kibana<'_>, id: &str, verdict: Verdict) -> Result<u64, Failure> {
    let stale =
        (verdict != Verdict::NotReproduced).then(|| annotation::label(Verdict::NotReproduced));
    let tags =
        json!({"tags_to_add": [annotation::label(verdict)], "tags_to_remove": stale.as_slice()});
    update(kibana, "tags", json!({"ids": [id], "tags": tags})).await
}

/// How many alerts now have the change. Kibana answers 200 however few that is.
async fn update(kibana: &Kibana<'_>, route: &str, change: Value) -> Result<u64, Failure> {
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
    } else if result["timed_out"] == true || Fields(&result).list("failures").next().is_some() {
        Err(Failure::retry(
            "Elasticsearch could not update the alert: check the health of the alerts index",
        ))
    } else {
        Ok(updated.saturating_add(count("noops")))
    }
}

fn expect_found(changed: u64) -> Result<(), Failure> {
    if changed == 0 {
        return Err(Failure::Permanent(
            "Kibana updated nothing: its space has no alert with this `_id` that the API key can read".to_owned(),
        ));
    }
    Ok(())
}

async fn notes(kibana: &Kibana<'_>, id: &str) -> Result<Vec<String>, Failure> {
    let found = kibana
        .call(
            Method::GET,
            &format!("/api/note?documentIds={id}"),
            None,
            &NOTES,
        )
        .await?;
    let notes = found["notes"]
        .as_array()
        .ok_or_else(|| api::not_from("Kibana"))?;
    Ok(notes
        .iter()
        .filter_map(|note| Fields(note).text("note"))
        .collect())
}

/// Every call adds a note, so a later try looks for the earlier one's first.
async fn add_note(kibana: &Kibana<'_>, id: &str, notice: &Notice) -> Result<(), Failure> {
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
        Some(code @ 300..) => Err(Failure::Permanent(format!(
            "Kibana refused the note with code {code}: the limit on notes may be reached"
        ))),
        _ if result["note"].is_object() => Ok(()),
        _ => Err(api::not_from("Kibana")),
    }
}
