//! Reads the body of a webhook, for any vendor.

use sentinelsandbox_model::Alert;

use super::received::{Gathered, Received};
use super::vendor::{Intake, Vendor};
use crate::record::json::Documents;
use crate::record::{Decoder, Unreadable, bytes};

/// All the alerts in a body that this vendor sent, or none of them and the reason.
pub(crate) fn receive(
    vendor: &Vendor,
    body: &[u8],
    intake: Intake,
) -> Result<Vec<Received>, Unreadable> {
    let mut all = match read_json_body(vendor, body, intake) {
        Ok(all) => all,
        Err(Fault::InRecord(problem)) => return Err(problem),
        Err(Fault::NotJson(problem)) => {
            let bare_logs = vendor.bare_logs.as_ref();
            match bare_logs.and_then(|logs| (logs.read_other_body)(body, intake)) {
                Some(read) => read?,
                None => return Err(problem),
            }
        }
    };
    if str::from_utf8(body).is_err() {
        for received in &mut all {
            if let Some(request) = &mut received.alert.request {
                bytes::mark_lossy_parts(request);
            }
        }
    }
    Ok(all)
}

/// Why a body gave no alerts when it was read as JSON.
enum Fault {
    /// It may yet be a log of another kind.
    NotJson(Unreadable),
    InRecord(Unreadable),
}

fn read_json_body(vendor: &Vendor, body: &[u8], intake: Intake) -> Result<Vec<Received>, Fault> {
    let text = Decoder::Lossy.text(body);
    let documents = Documents::in_text(&text).map_err(Fault::NotJson)?;
    let mut all = read_documents(vendor, &documents, intake)?;
    let alerts = all.iter_mut().map(|received| &mut received.alert);
    bytes::restore(alerts, || read_reversibly(vendor, body, intake));
    match &vendor.bare_logs {
        Some(bare_logs) if documents.count() > 1 => {
            Ok((bare_logs.join)(&mut documents.parsed().flatten(), all))
        }
        _ => Ok(all),
    }
}

fn read_reversibly(vendor: &Vendor, body: &[u8], intake: Intake) -> Option<Vec<Alert>> {
    let text = Decoder::Reversible.text(body);
    let documents = Documents::in_text(&text).ok()?;
    let all = read_documents(vendor, &documents, intake.reversible()).ok()?;
    Some(all.into_iter().map(|received| received.alert).collect())
}

fn read_documents(
    vendor: &Vendor,
    documents: &Documents,
    intake: Intake,
) -> Result<Vec<Received>, Fault> {
    let mut gathered =
        Gathered::from_records("record", documents.count()).map_err(Fault::InRecord)?;
    let mut parsed = documents.parsed();
    while let Some(document) = parsed.next() {
        let read = vendor.read_document(&document.map_err(Fault::NotJson)?, intake);
        if let Err(problem) = gathered.add(read) {
            // A line of a text log may start with a number, which is a document too.
            return Err(match parsed.find_map(Result::err) {
                Some(not_json) => Fault::NotJson(not_json),
                None => Fault::InRecord(problem),
            });
        }
    }
    Ok(gathered.all)
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::Part;
    use serde_json::json;

    use crate::intake::Reading;
    use crate::testing::{notice, receive, refusal};
    use crate::{VENDORS, vendor};
    use serde_json::Value;

    #[test]
    fn one_bad_record_refuses_the_body_and_is_named() {
        let message = refusal(
            "generic",
            "{\"id\": 1}\n{\"id\": 2, \"status\": \"hunter2\"}\n{\"id\": 3}",
        );
        assert!(
            message.starts_with("record 2 of 3: ") && !message.contains("hunter2"),
            "{message}"
        );
    }

    #[test]
    fn a_part_that_lost_a_byte_is_replayed_and_cannot_be_cleared() {
        let body =
            b"{\"id\": 1, \"request\": {\"path\": \"/\", \"query\": \"a=\xbf'\", \"headers\": [], \"body\": \"\"}}";
        let all = vendor("generic")
            .unwrap()
            .receive(body, &Reading::default())
            .unwrap();
        assert_eq!(all[0].alert.missing_parts(), [Part::Query]);
    }

    #[test]
    fn our_own_verdict_is_no_alert_for_any_vendor() {
        for vendor in VENDORS {
            assert!(
                receive(vendor.name, notice().event()).is_empty(),
                "{}",
                vendor.name
            );
        }
        let row =
            json!({"_raw": notice().event().to_string(), "host": "gateway", "sourcetype": "any"});
        assert!(receive("splunk", json!({"sid": "1", "result": row})).is_empty());
        assert!(receive("generic", json!({"alerts": [row]})).is_empty());
    }

    #[test]
    fn request_text_cannot_pass_an_alert_off_as_our_verdict() {
        let event = notice().event();
        let planted = |key: &str, value: Value| {
            let mut record = event.clone();
            record[key] = value;
            record
        };
        for row in [
            planted(
                "_raw",
                json!("unknown format ?product=sentinelsandbox&job_id=1&verdict=x"),
            ),
            planted("url", json!("/p?id=1'--")),
            json!({"_raw": event.to_string(), "url": "/p?id=1'--"}),
            json!({"form_data": event.to_string(), "message": event}),
        ] {
            assert_eq!(
                receive("splunk", json!({"sid": "1", "result": row})).len(),
                1,
                "{row}"
            );
        }
        assert_eq!(
            receive(
                "generic",
                json!({"id": 1, "request": {"body": event.to_string()}})
            )
            .len(),
            1
        );
    }
}
