//! Tests of retention and resealing.

use std::collections::BTreeMap;

use super::*;
use crate::domain::{Expired, JobFilter, RetentionChoices};
use crate::keys::{KeyRing, new_key};
use crate::store::StoreLocation;
use crate::support::values::Span;

impl Site {
    /// Sweeps under these choices, and checks that the preview foretold it.
    async fn sweep_with(&self, choices: RetentionChoices) -> Expired {
        let foretold = self
            .store
            .preview_purge(
                self.settings.default_retention(),
                &choices,
                &BTreeMap::new(),
            )
            .await
            .unwrap();
        self.store
            .choose_retention(CLI, |_| Ok(choices))
            .await
            .unwrap();
        assert_eq!(
            self.store
                .purge_expired(CLI, self.settings.default_retention())
                .await
                .unwrap(),
            foretold
        );
        foretold
    }
}

#[tokio::test]
async fn a_connector_s_raw_alerts_go_by_its_own_retention_and_their_verdicts_stay() {
    on_each_database(async |site| {
        let brief = site
            .connector("brief", json!({"raw_retention": "0s"}))
            .await;
        let usual = site.connector("usual", json!({})).await;
        let purged = site
            .judged(&brief, &numbered(520), Verdict::Reproduced)
            .await
            .remove(0);
        let kept = site
            .judged(&usual, &numbered(1), Verdict::Reproduced)
            .await
            .remove(0);
        let waiting = site
            .offer(&brief, &[alert("late", Value::Null)])
            .await
            .unwrap()
            .job_ids
            .remove(0);

        assert_eq!(
            site.sweep_with(RetentionChoices::default()).await,
            Expired {
                raw_alerts: 520,
                ..Expired::default()
            }
        );
        let jobs = site
            .store
            .jobs(&[purged.clone(), kept, waiting])
            .await
            .unwrap();
        assert_eq!(
            Vec::from_iter(jobs.iter().map(|job| job.raw_available)),
            [false, true, true]
        );
        assert_eq!(jobs[0].standing_verdict(), Some(Verdict::Reproduced));
        assert!(
            site.store
                .replay(CLI, &purged)
                .await
                .unwrap_err()
                .to_string()
                .contains("purged")
        );
    })
    .await;
}

#[tokio::test]
async fn a_hold_or_a_waiting_delivery_keeps_what_would_otherwise_go() {
    on_each_database(async |mut site| {
        let plain = site.connector("plain", json!({})).await;
        let hooked = site
            .connector(
                "hooked",
                json!({"destination": {"kind": "shuffle_webhook", "url": "http://127.0.0.1:9/"}}),
            )
            .await;
        let ids = site.judged(&plain, &numbered(3), Verdict::Reproduced).await;
        let undelivered = site
            .judged(&hooked, &numbered(1), Verdict::Reproduced)
            .await
            .remove(0);
        site.store.hold(CLI, &ids[0], true).await.unwrap();
        site.store
            .overrule(CLI, &ids[1], Verdict::Inconclusive, "unsure")
            .await
            .unwrap();

        site.settings.verdict_retention = Span::hours(0);
        let brief = RetentionChoices {
            raw: Some(Span::hours(0)),
            ..Default::default()
        };
        assert_eq!(
            site.sweep_with(RetentionChoices {
                legal_hold: true,
                ..brief.clone()
            })
            .await,
            Expired::default()
        );
        assert_eq!(
            site.sweep_with(brief).await,
            Expired {
                raw_alerts: 3,
                verdicts: 2,
                audit_entries: 0
            }
        );
        let left = site
            .store
            .list_jobs(&JobFilter::default())
            .await
            .unwrap()
            .items;
        assert_eq!(
            Vec::from_iter(left.iter().map(|job| (&job.id, job.raw_available))),
            [(&undelivered, false), (&ids[0], true)]
        );
        assert_eq!(
            site.store
                .campaigns(&JobFilter::default())
                .await
                .unwrap()
                .items
                .len(),
            2
        );
        assert!(
            site.store
                .timeline(&ids[1])
                .await
                .unwrap()
                .iter()
                .all(|moment| moment.reason.is_none())
        );
    })
    .await;
}

#[tokio::test]
async fn after_a_reseal_the_old_key_is_not_needed_and_no_other_ring_opens_the_database() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let id = site
            .judged(&waf, &numbered(2), Verdict::Reproduced)
            .await
            .remove(0);
        let old = site.settings.keys.clone().unwrap();
        let new = new_key();
        let with_ring = async |keys: String| {
            Store::open(&StoreLocation {
                keys: Some(keys),
                ..site.settings.store_location()
            })
            .await
        };
        assert!(
            with_ring(new.clone())
                .await
                .err()
                .unwrap()
                .to_string()
                .contains("not this database's")
        );

        let both = with_ring(format!("{old},{new}")).await.unwrap();
        assert_eq!(both.key_use().await.unwrap().values().sum::<i64>(), 4);
        let damaged = both.reseal(CLI).await.unwrap();
        assert_eq!(damaged, 0);
        let store = with_ring(new.clone()).await.unwrap();
        assert_eq!(
            Vec::from_iter(store.key_use().await.unwrap().into_keys()),
            KeyRing::from_text(&new).unwrap().ids()
        );
        assert_eq!(store.view_raw(CLI, &id, "a test").await.unwrap().id, "0");
        assert_eq!(
            store.connector("waf").await.unwrap().unwrap().secrets,
            waf.secrets
        );
        assert!(store.verify_audit().await.unwrap().is_ok());
    })
    .await;
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused() {
    on_each_database(async |site| {
        site.sql("INSERT INTO seaql_migrations VALUES ('m9999_from_the_future', 0)")
            .await
            .unwrap();
        assert!(
            Store::open(&site.settings.store_location())
                .await
                .err()
                .unwrap()
                .to_string()
                .contains("a newer release wrote")
        );
    })
    .await;
}
