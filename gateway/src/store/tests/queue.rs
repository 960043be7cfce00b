//! Tests of intake, the queue and the outbox.

use std::collections::BTreeSet;
use std::time::Duration;

use super::*;
use crate::domain::{
    Batching, ConnectorId, DEFAULT_DESTINATION, DeliveryOutcome, DeliveryState, NewFile,
};
use crate::store::Lane;
use crate::support::error::UserError;

fn with_destination() -> Value {
    json!({"destination": {"kind": "shuffle_webhook", "url": "http://127.0.0.1:9/hook"}})
}

fn lane_of(connector: &StoredConnector) -> Lane<'_> {
    Lane {
        connector_id: &connector.id,
        destination: DEFAULT_DESTINATION,
        batching: Batching::UpTo(1),
        takes_retries: true,
    }
}

fn ids_of(claimed: Result<Vec<Claimed<Alert>>>) -> Vec<JobId> {
    Vec::from_iter(claimed.unwrap().iter().map(|it| it.job.id().clone()))
}

#[tokio::test]
async fn alerts_that_the_waf_let_through_go_first_and_one_claim_serves_many_connectors() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let blocked = [
            json!(true),
            Value::Null,
            json!(false),
            json!(true),
            json!(false),
        ];
        let alerts = blocked
            .iter()
            .zip(0..)
            .map(|(it, n)| alert(&format!("{n}"), json!({"blocked": it})));
        let ids = site
            .offer(&waf, &Vec::from_iter(alerts))
            .await
            .unwrap()
            .job_ids;
        let in_order = [2, 4, 1, 0, 3].map(|position| ids[position].clone());
        assert_eq!(ids_of(site.claim(&worker("w"), 9).await), in_order);

        let mut firsts = BTreeSet::new();
        for name in ["a", "b", "c"] {
            let connector = site.connector(name, json!({})).await;
            firsts.insert(
                site.offer(&connector, &numbered(9))
                    .await
                    .unwrap()
                    .job_ids
                    .remove(0),
            );
        }
        let claimed = ids_of(site.claim(&worker("w"), 6).await);
        assert_eq!(
            (claimed.len(), BTreeSet::from_iter(claimed[..3].to_vec())),
            (6, firsts)
        );
    })
    .await;
}

#[tokio::test]
async fn a_large_alert_is_never_claimed_with_the_quick_ones() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let large = alert("large", json!({"request": {"body": "a".repeat(300_000)}}));
        let ids = site
            .offer(&waf, &[large, numbered(1).remove(0)])
            .await
            .unwrap()
            .job_ids;
        assert_eq!(ids_of(site.claim(&worker("w"), 9).await), ids[1..]);
        assert_eq!(
            ids_of(site.claim_at(Effort::Large, &worker("w"), 1).await),
            ids[..1]
        );
    })
    .await;
}

#[tokio::test]
async fn on_postgresql_leases_are_renewed_while_every_writer_waits() {
    on_each_database(async |site| {
        if !site.store.is_postgres() {
            return;
        }
        let waf = site.connector("waf", json!({})).await;
        site.offer(&waf, &numbered(1)).await.unwrap();
        site.claim(&worker("w"), 1).await.unwrap();
        let other = site.another().await;
        let _holding_the_lock = other.store.change().await.unwrap();
        let writers = futures_util::future::join_all((0..8).map(|_| site.store.change()));
        let renew = async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            site.store.tend_leases(&[worker("w")]).await
        };
        tokio::select! {
            _ = writers => panic!("the writers did not wait"),
            renewed = renew => renewed.unwrap(),
        }
    })
    .await;
}

#[tokio::test]
async fn news_of_a_verdict_waits_while_that_verdict_is_under_way() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", with_destination()).await;
        site.judged(&waf, &numbered(1), Verdict::NotReproduced).await;
        let lane = lane_of(&waf);
        let first = store.claim_deliveries(&lane).await.unwrap().unwrap();
        let copy = "INSERT INTO deliveries (id, job_id, connector_id, receipt_id, state, attempts, due_at, give_up_at) \
            SELECT 'news', job_id, connector_id, 'own', state, 0, 0, give_up_at FROM deliveries";
        site.sql(copy).await.unwrap();
        assert!(store.claim_deliveries(&lane).await.unwrap().is_none());
        store.record_delivery(&first, &DeliveryOutcome::Delivered).await.unwrap();
        assert!(store.claim_deliveries(&lane).await.unwrap().is_some());
    })
    .await;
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
        let (ours, theirs) =
            tokio::join!(site.claim(&workers[0], 25), other.claim(&workers[1], 25));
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
        let stale = site.claim(&worker("frozen"), 9).await.unwrap().remove(0);
        site.sql("UPDATE jobs SET due_at = 1").await.unwrap();
        store.tend_leases(&[]).await.unwrap();
        let fresh = site.claim(&worker("living"), 9).await.unwrap().remove(0);
        assert_eq!((fresh.job.failures(), fresh.job.interruptions()), (0, 1));

        store
            .finish(
                &worker("frozen"),
                vec![site.decide(stale, Verdict::NotReproduced)],
            )
            .await
            .unwrap();
        store
            .finish(
                &worker("living"),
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
        site.claim(&worker("w"), 9).await.unwrap();
        store
            .postpone(&worker("w"), &ids[2], 1, Duration::ZERO)
            .await
            .unwrap();
        store.hand_back(&worker("w")).await.unwrap();
        assert_eq!(site.claim(&worker("w"), 9).await.unwrap().len(), 4);
        assert_eq!(
            ids_of(site.claim_at(Effort::Slow, &worker("w"), 1).await),
            ids[2..3]
        );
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
                .claim_deliveries(&lane_of(&waf))
                .await
                .unwrap()
                .unwrap();
            store
                .change_connector(CLI, "waf", &json!({"rate_limit": 9}))
                .await
                .unwrap();
            assert!(
                store
                    .claim_deliveries(&lane_of(&waf))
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
        assert_eq!(site.store.waiting().await.unwrap().backlog(), 1);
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
            .claim_deliveries(&lane_of(&waf))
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
            site.claim(&worker("w"), 2).await.unwrap();
            store.single_out(&worker("w"), pause).await.unwrap();
        }
        assert_eq!(site.claim(&worker("w"), 9).await.unwrap().len(), 3);
        for size in [1, 1, 0] {
            let alone = site.claim_at(Effort::Slow, &worker("w"), 1).await;
            assert_eq!(alone.unwrap().len(), size);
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
            .submission(&waf.id, &[b"waf"], ["a", "b", "a"].map(from).into())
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

#[tokio::test]
async fn a_job_counts_as_followed_up_once_its_replay_has_a_verdict() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let ids = site
            .judged(&waf, &numbered(2), Verdict::NotReproduced)
            .await;
        site.store.replay(CLI, &ids[0]).await.unwrap();
        assert!(site.store.followed_up(&ids).await.unwrap().is_empty());
        site.judged(&waf, &[], Verdict::Reproduced).await;
        let followed_up = site.store.followed_up(&ids).await.unwrap();
        assert_eq!(Vec::from_iter(followed_up), ids[..1]);
    })
    .await;
}
