//! The forms in which a notice is written: an event and a comment.

use serde_json::{Value, json};

use super::notice::{Notice, plain_id};
use crate::record::CARRIES_FILE;
use crate::record::echo::PRODUCT;

impl Notice {
    /// The verdict, its summary, the priority, any next step and any twin's answer, with no request text.
    pub(crate) fn heading(&self) -> String {
        let mut heading = format!(
            "SentinelSandbox: {}. {} Priority: {}.",
            self.judgement.verdict.code(),
            self.judgement.summary,
            self.priority()
        );
        if let Some(step) = self.judgement.next_step() {
            heading += &format!(" Next step: {step}");
        }
        if let Some(answer) = &self.judgement.twin {
            heading += &format!(" {}", answer.sentence());
        }
        heading
    }

    /// The verdict as an object with flat keys.
    ///
    /// It holds no request text, because some vendors render HTML and some evaluate templates.
    pub(crate) fn event(&self) -> Value {
        let judgement = &self.judgement;
        let evidence = judgement.evidence.as_ref();
        let facts = self.facts();
        let mut event = json!({
            "product": PRODUCT,
            "job_id": self.job_id,
            "connector": self.connector,
            "alert_id": plain_id(&self.alert_id),
            "decided_at": self.decided_at,
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "class": judgement.class,
            "summary": judgement.summary,
            "priority": self.priority(),
            "next_step": judgement.next_step(),
            "effect": evidence.map(|evidence| &evidence.effect),
            "basis": evidence.and_then(|evidence| evidence.basis),
            "context": evidence.map(|evidence| &evidence.context),
            "interpreter": evidence.map(|evidence| evidence.interpreter_name()),
            "decoding": evidence.map(|evidence| &evidence.decoding),
            "missing": judgement.missing,
            "mirror": judgement.mirror,
            "fixture_version": judgement.versions.fixture,
            "policy_version": judgement.versions.policy,
            "image": judgement.versions.image,
            "isolation": judgement.isolation,
            "limitation": judgement.limitation,
            "message_id": self.message_id(),
            "stays_open": self.stays_open() || self.origin.contains_key(CARRIES_FILE),
            "source_ip": facts.source_ip,
            "request_host": facts.request_host,
            "rule_ids": facts.rule_ids,
            "http_status": facts.http_status,
            "blocked": facts.blocked,
            "event_time": facts.event_time,
            "link": self.link(),
        });
        if let Some(analyst) = self.overruled_by() {
            event["overruled_by"] = json!(analyst);
            event["original_verdict"] = json!(self.original_verdict());
        }
        if let Some(answer) = &judgement.twin {
            event["twin"] = json!(answer.name);
            event["twin_result"] = json!(answer.result);
            event["twin_reason"] = json!(answer.reason);
            event["twin_summary"] = json!(answer.summary);
            event["twin_class"] = json!(answer.evidence.as_ref().map(|it| &it.class));
            event["twin_image"] = json!(answer.image);
            event["twin_limitation"] = json!(answer.limitation);
        }
        event
    }

    /// What the verdict, and any twin's answer, do not prove.
    pub(crate) fn limitations(&self) -> Vec<&str> {
        let mut limitations = vec![self.judgement.limitation.as_str()];
        limitations.extend(self.judgement.twin.iter().map(|it| it.limitation.as_str()));
        limitations
    }

    /// The verdict as one line for a comment, with no request text.
    ///
    /// It ends in the message's id, by which a later try can find it.
    pub(crate) fn comment(&self) -> String {
        let mut sentences = vec![self.heading(), self.limitations().join(" ")];
        sentences.extend(self.link().map(str::to_owned));
        format!("{} {}", sentences.join(" "), self.reference())
    }

    /// The job's id, and the message's if that is another.
    pub(crate) fn reference(&self) -> String {
        match self.overruled_by() {
            Some(_) => format!("(job {}, message {})", self.job_id, self.message_id()),
            None => format!("(job {})", self.job_id),
        }
    }
}

/// An event with no verdict in it, for a receiver that can be tested only by posting to it.
pub(crate) fn test_event() -> Value {
    json!({"product": PRODUCT, "test": true})
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::{Priority, TwinResult, Verdict, build};

    use super::*;
    use crate::delivery::Closing;
    use crate::testing::{notice, notice_of};

    #[test]
    fn a_twin_s_answer_is_told_without_its_evidence_and_can_keep_an_alert_open() {
        let cleared = || notice_of("j", Verdict::NotReproduced, &[]);
        let closing = Closing::new(true, false);
        assert!(closing.closes(&cleared()) && !closing.closes(&cleared().leaving_open()));
        for (result, closes) in [
            (TwinResult::Effect, false),
            (TwinResult::Error, false),
            (TwinResult::NoEffect, true),
            (TwinResult::NotReached, true),
        ] {
            let mut answer = build::twin_answer("shop", "sha256:ab", result, "r", "S.".to_owned());
            answer.evidence = Some(build::twin_evidence(
                "sqli",
                "PLANTED",
                "PLANTED".to_owned(),
            ));
            answer.detail = Some("PLANTED".to_owned());
            let mut notice = cleared();
            notice.judgement.twin = Some(answer);
            let (event, comment) = (notice.event(), notice.comment());

            assert_eq!(closing.closes(&notice), closes, "{result:?}");
            assert_eq!(event["twin_result"], result.code());
            assert!(comment.contains(&format!("Twin shop: {}. S.", result.code())));
            assert!(comment.contains(sentinelsandbox_model::TWIN_LIMITATION));
            assert!(!format!("{event}{comment}").contains("PLANTED"));
        }
    }

    #[test]
    fn only_what_parses_as_an_address_a_host_or_an_id_is_told_of_the_alert() {
        let told = |alert: Value| {
            let event = notice()
                .about(&serde_json::from_value(alert).unwrap())
                .event();
            json!(["source_ip", "request_host", "rule_ids", "event_time"].map(|key| &event[key]))
        };
        let plain = json!({
            "source_ip": "2001:db8::1", "host": "shop.example.com", "time": "1772719629",
            "fired": [{"id": "942100"}, {"id": "{{7*7}}"}, {"id": "AWS-XSS_BODY"}],
        });
        let rules = ["942100", "AWS-XSS_BODY"];
        assert_eq!(
            told(plain),
            json!([
                "2001:db8::1",
                "shop.example.com",
                rules,
                "2026-03-05T14:07:09Z"
            ])
        );
        let forged = json!({"source_ip": "<b>", "host": "a b", "rule_id": "<b>", "time": "<b>"});
        assert_eq!(told(forged), json!([null, null, [], null]));
    }

    #[test]
    fn a_vendor_is_told_the_priority_and_the_next_step_but_no_parameter() {
        let mut doubted = notice_of("j", Verdict::Inconclusive, &[]).with_priority(Priority::Low);
        doubted.judgement.reason = "input_unaccounted".to_owned();
        doubted.judgement.doubted_parameter = Some("query.PLANTED".to_owned());
        let step = doubted.judgement.next_step().unwrap();
        let (event, comment) = (doubted.event(), doubted.comment());

        assert_eq!([&event["priority"], &event["next_step"]], ["low", &step]);
        assert!(comment.contains(&format!("Priority: low. Next step: {step}")));
        assert!(!format!("{event}{comment}").contains("PLANTED"));
        assert_eq!(notice().event()["priority"], "high");
    }
}
