//! Tests of listings, campaigns and the overview.

use super::*;
use crate::domain::{ConnectorId, JobFilter, NewFile, Order};
use crate::evidence::sign_alert_verdict;
use crate::reports::Overview;
use crate::support::id::new_id;
use crate::support::values::Span;

impl Site {
    /// The alerts' own ids, gathered two to a page.
    async fn listed(&self, filter: Value) -> Vec<String> {
        let mut filter = JobFilter {
            limit: Some(2),
            ..serde_json::from_value(filter).unwrap()
        };
        let mut ids = Vec::new();
        loop {
            let page = self.store.list_jobs(&filter).await.unwrap();
            ids.extend(page.items.into_iter().map(|job| job.alert.id));
            filter.after = page.next;
            if filter.after.is_none() {
                return ids;
            }
        }
    }
}

#[tokio::test]
async fn jobs_are_ordered_filtered_searched_and_paged() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let other = site.connector("other", json!({})).await;
        let reproduced = [
            alert("passed", json!({"blocked": false})),
            alert("unknown", json!({})),
            alert("stopped", json!({"blocked": true})),
        ];
        site.judged(&waf, &reproduced, Verdict::Reproduced).await;
        site.judged(&waf, &[alert("unsure", json!({}))], Verdict::Inconclusive)
            .await;
        site.judged(
            &other,
            &[alert("100%_Ünique", json!({}))],
            Verdict::NotReproduced,
        )
        .await;
        site.offer(&waf, &[alert("waiting", json!({}))])
            .await
            .unwrap();

        assert_eq!(
            site.listed(json!({"order": "urgent"})).await,
            ["passed", "unknown", "unsure", "stopped", "100%_Ünique"]
        );
        assert_eq!(
            site.listed(json!({"connector": "waf"})).await,
            ["waiting", "unsure", "stopped", "unknown", "passed"]
        );
        assert_eq!(site.listed(json!({"state": "queued"})).await, ["waiting"]);
        assert_eq!(
            site.listed(json!({"verdict": "INCONCLUSIVE", "class": "sqli", "since": "1h"}))
                .await,
            ["unsure"]
        );
        for words in ["%", "%_ünIQUE /p"] {
            assert_eq!(site.listed(json!({"q": words})).await, ["100%_Ünique"]);
        }
        for nothing in [
            json!({"q": "p_ssed"}),
            json!({"connector": "none"}),
            json!({"since": "0s"}),
        ] {
            assert_eq!(site.listed(nothing).await, [""; 0]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_flood_is_one_campaign_that_follows_an_overruling() {
    on_each_database(async |site| {
        let store = &site.store;
        let waf = site.connector("waf", json!({})).await;
        let from = |source: &str, id: &str| {
            alert(id, json!({"source_ip": source, "rule": {"id": "942100"}}))
        };
        let hit = site
            .judged(&waf, &[from("192.0.2.1", "hit")], Verdict::Reproduced)
            .await
            .remove(0);
        let flood = [
            from("192.0.2.1", "a"),
            from("192.0.2.2", "b"),
            from("192.0.2.1", "c"),
        ];
        site.judged(&waf, &flood, Verdict::NotReproduced).await;
        let rows = async || {
            let page = store
                .campaigns(&JobFilter {
                    order: Some(Order::Urgent),
                    ..JobFilter::default()
                })
                .await
                .unwrap();
            json!(Vec::from_iter(page.items.into_iter().map(|row| (
                row.lead.alert.id,
                row.jobs,
                row.reproduced,
                row.cleared
            ))))
        };
        let hotspot = async || {
            store
                .hotspots(Span::hours(1).0)
                .await
                .unwrap()
                .into_iter()
                .map(|at| (at.cleared, at.reproduced))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (rows().await, hotspot().await),
            (json!([["hit", 3, 1, 2], ["b", 1, 0, 1]]), vec![(3, 1)])
        );
        assert_eq!(
            site.listed(json!({"campaign": hit})).await,
            ["c", "a", "hit"]
        );

        store
            .overrule(CLI, &hit, Verdict::NotReproduced, "our own scanner")
            .await
            .unwrap();
        assert_eq!(
            (rows().await, hotspot().await),
            (json!([["c", 3, 0, 3], ["b", 1, 0, 1]]), vec![(4, 0)])
        );
        assert_eq!(
            store.job(&hit).await.unwrap().judgement().unwrap().verdict,
            Verdict::Reproduced
        );
        let overview = Overview::of(store, Span::hours(24)).await.unwrap();
        assert_eq!(
            (
                overview.totals.reproduced,
                overview.by_class["sqli"].cleared
            ),
            (0, 4)
        );
        assert_eq!(
            overview
                .over_time
                .iter()
                .map(|bucket| bucket.counts.total())
                .sum::<i64>(),
            4
        );
    })
    .await;
}

impl Site {
    /// Takes a file to this verdict, and returns its job's id.
    async fn analysed(&self, verdict: Verdict) -> JobId {
        let store = &self.store;
        let new = NewFile {
            sample: Default::default(),
            consent: "a test".to_owned(),
            submitter: "cli".to_owned(),
            connector_id: ConnectorId::pasted(),
            fingerprint: new_id(),
        };
        store
            .accept_file(CLI, &store.begin_upload(), new)
            .await
            .unwrap();
        let job = store.claim_file(&worker("w")).await.unwrap().unwrap().job;
        let id = job.id().clone();
        let judgement = judgement(verdict);
        let signed = sign_alert_verdict(&store.identity, &job, None, &judgement).unwrap();
        let finished = FinishedJob {
            sightings: Vec::new(),
            job,
            judgement,
            signed,
            redacted: None,
            artifacts: Vec::new(),
            uploads: Vec::new(),
            is_listed: true,
            is_for_siem: false,
            next_twin: None,
        };
        store.finish(&worker("w"), vec![finished]).await.unwrap();
        id
    }

    /// Each campaign's reproduced and cleared jobs, the newest campaign first.
    async fn campaign_counts(&self) -> Vec<(i64, i64)> {
        let page = self.store.campaigns(&JobFilter::default()).await.unwrap();
        page.items
            .iter()
            .map(|row| (row.reproduced, row.cleared))
            .collect()
    }
}

#[tokio::test]
async fn files_count_as_reproduced_or_cleared_even_in_rows_that_did_not_count_them() {
    on_each_database(async |mut site| {
        let found = site.analysed(Verdict::FileFindings).await;
        site.analysed(Verdict::FileNoFindings).await;
        let totals = Overview::of(&site.store, Span::hours(24))
            .await
            .unwrap()
            .totals;
        assert_eq!(
            (totals.reproduced, totals.cleared, totals.undecided),
            (1, 1, 0)
        );
        assert_eq!(site.campaign_counts().await, [(0, 1), (1, 0)]);
        assert!(
            site.store
                .hotspots(Span::hours(1).0)
                .await
                .unwrap()
                .is_empty()
        );

        // Release 0.1.0 stores a file's campaign like this.
        site.sql("UPDATE campaigns SET reproduced = 0, cleared = 0")
            .await
            .unwrap();
        assert_eq!(site.campaign_counts().await, [(0, 1), (1, 0)]);
        site.store
            .overrule(CLI, &found, Verdict::FileNoFindings, "our own macro")
            .await
            .unwrap();
        assert_eq!(site.campaign_counts().await, [(0, 1), (0, 1)]);
        let negative = site
            .store
            .writer
            .execute_unprepared("DELETE FROM campaigns WHERE reproduced < 0 OR cleared < 0")
            .await
            .unwrap();
        assert_eq!(negative.rows_affected(), 0);

        site.settings.verdict_retention = Span::hours(0);
        site.store
            .purge_expired(CLI, site.settings.default_retention())
            .await
            .unwrap();
        assert_eq!(site.campaign_counts().await, []);
    })
    .await;
}

#[tokio::test]
async fn a_cleared_alert_stays_open_if_its_upload_found_no_room() {
    on_each_database(async |site| {
        let waf = site.connector("waf", json!({})).await;
        let file = "--b\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\nhello\r\n";
        let request = json!({
            "method": "POST", "path": "/p", "body": file.repeat(8) + "--b--",
            "headers": [["Content-Type", "multipart/form-data; boundary=b"]],
        });
        // The files' backlog takes 500 from alerts, so the 63rd loses half of its eight.
        let alerts = (0..63).map(|n| alert(&n.to_string(), json!({"request": request})));
        site.judged(&waf, &Vec::from_iter(alerts), Verdict::NotReproduced)
            .await;
        assert_eq!(site.listed(json!({"triage": "open"})).await.len(), 1);
    })
    .await;
}
