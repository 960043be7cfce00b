//! Tests of intake, the queue and the outbox.

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;
use crate::domain::{
    Batching, ConnectorId, DEFAULT_DESTINATION, DeliveryOutcome, DeliveryState, NewFile,
};
use crate::support::error::UserError;

fn with_destination() -> Value {
    json!({"destination": {"kind": "shuffle_webhook", "url": "http://127.0.0.1:9/hook"}})
}

#[tokio::test]
async fn two_gateways_store_one_alert_once_and_two_workers_never_share_a_job() {
    on_each_database(async |site| {
        let other = site.another().await;
        let waf = site.connector("waf", json!({})).await;
        let alerts = numbered(40);
        let (first, second) =
            tokio::join!(site.offer(&waf, &alerts), other.offer(&waf, &alerts[..30]));
        assert_eq!(first.unwrap().job_ids[..30], second.unwrap().job_ids);

        let workers = [worker("a"), worker("b")];
        let (ours, theirs) = tokio::join!(
            site.store.claim(&workers[0], &waf.id, 25),
            other.store.claim(&workers[1], &waf.id, 25)
        );
        let claimed: Vec<_> = ours.unwrap().into_iter().chain(theirs.unwrap()).collect();
        assert_eq!(
            (
                claimed.len(),
                BTreeSet::from_iter(claimed.iter().map(|claimed| claimed.job.id())).len()
            ),
            (40, 40)
        );
    })
    .await;
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_cannot_add_a_second_verdict() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", with_destination()).await;
        let id = site
            .offer(&waf, &numbered(1))
            .await
            .unwrap()
            .job_ids
            .remove(0);
        let stale = store
            .claim(&worker("frozen"), &waf.id, 9)
            .await
            .unwrap()
            .remove(0);
        site.sql("UPDATE jobs SET due_at = 1").await.unwrap();
        store.tend_leases(&[]).await.unwrap();
        let fresh = store
            .claim(&worker("living"), &waf.id, 9)
            .await
            .unwrap()
            .remove(0);
        assert_eq!((fresh.job.failures(), fresh.job.interruptions()), (0, 1));

        store
            .finish(
                &worker("frozen"),
                &waf.id,
                vec![site.decide(stale, Verdict::NotReproduced)],
            )
            .await
            .unwrap();
        store
            .finish(
                &worker("living"),
                &waf.id,
                vec![site.decide(fresh, Verdict::Reproduced)],
            )
            .await
            .unwrap();
        let job = store.job(&id).await.unwrap();
        assert_eq!(
            (job.standing_verdict(), job.deliveries[0].state),
            (Some(Verdict::Reproduced), DeliveryState::Pending)
        );
        assert_eq!(
            (
                store.timeline(&id).await.unwrap().len(),
                store.backlog().await.unwrap()
            ),
            (1, 0)
        );
    })
    .await;
}

#[tokio::test]
async fn a_job_that_has_failed_is_claimed_alone() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", json!({})).await;
        let ids = site.offer(&waf, &numbered(5)).await.unwrap().job_ids;
        store.claim(&worker("w"), &waf.id, 9).await.unwrap();
        store
            .postpone(&worker("w"), &ids[2], 1, Duration::ZERO)
            .await
            .unwrap();
        store.hand_back(&worker("w")).await.unwrap();
        for size in [2, 1, 2] {
            assert_eq!(
                store.claim(&worker("w"), &waf.id, 9).await.unwrap().len(),
                size
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_full_backlog_refuses_only_its_own_connector_s_new_alerts() {
    on_each_database(async |mut site| {
        site.settings.max_backlog = 3;
        let flooded = site.connector("flooded", json!({})).await;
        let quiet = site.connector("quiet", json!({})).await;
        site.offer(&flooded, &numbered(3)).await.unwrap();
        let refused = site.offer(&flooded, &numbered(4)).await.err().unwrap();
        assert!(matches!(
            refused.downcast_ref(),
            Some(UserError::Backlog(3))
        ));
        assert!(
            site.offer(&flooded, &numbered(3)).await.is_ok(),
            "a repeat is still recognised"
        );
        assert!(site.offer(&quiet, &numbered(1)).await.is_ok());
        site.judged(&flooded, &numbered(3), Verdict::NotReproduced)
            .await;
        assert!(site.offer(&flooded, &numbered(4)).await.is_ok());
    })
    .await;
}

#[tokio::test]
async fn a_delivery_that_fails_past_its_time_is_a_dead_letter_until_it_is_resent() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", with_destination()).await;
        site.judged(&waf, &numbered(1), Verdict::Reproduced).await;
        site.sql("UPDATE deliveries SET give_up_at = 0")
            .await
            .unwrap();
        let fail = async || {
            let leased = store
                .claim_deliveries(&waf.id, DEFAULT_DESTINATION, Batching::None)
                .await
                .unwrap()
                .unwrap();
            store
                .change_connector(CLI, "waf", &json!({"rate_limit": 9}))
                .await
                .unwrap();
            assert!(
                store
                    .claim_deliveries(&waf.id, DEFAULT_DESTINATION, Batching::None)
                    .await
                    .unwrap()
                    .is_none(),
                "a lease keeps others away"
            );
            store
                .record_delivery(
                    &leased,
                    &DeliveryOutcome::Retry {
                        error: "a\0b".to_owned(),
                        pause: Duration::ZERO,
                    },
                )
                .await
                .unwrap();
            store.health().await.unwrap()[&waf.id].dead_letters
        };
        assert_eq!(fail().await, 1);
        assert_eq!(store.resend_dead(CLI, &waf).await.unwrap(), 1);
        assert_eq!(fail().await, 0);
    })
    .await;
}

#[tokio::test]
async fn a_removed_connector_s_alerts_are_still_judged_under_its_name() {
    on_each_database(async |site| {
        let waf = site.connector("waf", with_destination()).await;
        site.offer(&waf, &numbered(1)).await.unwrap();
        site.store.remove_connector(CLI, "waf").await.unwrap();
        assert_eq!(
            site.store.busy_lanes().await.unwrap(),
            [(waf.id.clone(), 1)]
        );
        let job = site
            .store
            .job(&site.judged(&waf, &numbered(1), Verdict::Reproduced).await[0])
            .await
            .unwrap();
        assert!(job.connector == "waf" && job.decision.is_some() && job.deliveries.is_empty());
        site.connector("waf", json!({})).await;
    })
    .await;
}

#[tokio::test]
async fn a_try_that_fails_after_its_connector_was_removed_leaves_nothing_pending() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", with_destination()).await;
        let id = site
            .judged(&waf, &numbered(1), Verdict::Reproduced)
            .await
            .remove(0);
        let leased = store
            .claim_deliveries(&waf.id, DEFAULT_DESTINATION, Batching::None)
            .await
            .unwrap()
            .unwrap();
        store.remove_connector(CLI, "waf").await.unwrap();
        let retry = DeliveryOutcome::Retry {
            error: "down".to_owned(),
            pause: Duration::ZERO,
        };
        store.record_delivery(&leased, &retry).await.unwrap();
        assert_eq!(
            store.job(&id).await.unwrap().deliveries[0].state,
            DeliveryState::Dead
        );
    })
    .await;
}

#[tokio::test]
async fn a_file_that_was_accepted_cannot_be_discarded() {
    on_each_database(async |site| {
        let mut upload = site.store.begin_upload();
        upload.write(b"text").await.unwrap();
        let new = NewFile {
            sample: Default::default(),
            consent: "a test".to_owned(),
            submitter: "cli".to_owned(),
            connector_id: ConnectorId::pasted(),
            fingerprint: "once".to_owned(),
        };
        let receipt = site.store.accept_file(CLI, &upload, new).await.unwrap();
        upload.discard().await;
        assert_eq!(
            site.store
                .open_file(&receipt.job_ids[0].to_string().into())
                .await
                .unwrap()
                .content,
            b"text"
        );
    })
    .await;
}

#[tokio::test]
async fn jobs_that_were_singled_out_wait_and_then_go_alone() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", json!({})).await;
        site.offer(&waf, &numbered(7)).await.unwrap();
        for pause in [Duration::from_secs(600), Duration::ZERO] {
            store.claim(&worker("w"), &waf.id, 2).await.unwrap();
            store.single_out(&worker("w"), pause).await.unwrap();
        }
        for size in [1, 1, 3, 0] {
            assert_eq!(
                store.claim(&worker("w"), &waf.id, 9).await.unwrap().len(),
                size
            );
        }
    })
    .await;
}

#[tokio::test]
async fn the_same_alert_in_another_incident_gets_its_own_job() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let from = |incident: &str| Received {
            alert: Alert::from_json(numbered(1).remove(0)).unwrap(),
            origin: [("incident".to_owned(), incident.to_owned())].into(),
        };
        let submission = site
            .store
            .submission(&waf.id, &[b"waf"], &["a", "b", "a"].map(from))
            .unwrap();
        let ids = IntakeQueue::start(site.store.clone(), 9)
            .accept(submission)
            .await
            .unwrap()
            .job_ids;
        assert!(ids[0] != ids[1] && ids[0] == ids[2]);
    })
    .await;
}
