//! Tests of the audit trail's rows.

use super::*;
use crate::audit::Event;
use crate::domain::RetentionChoices;
use crate::support::values::Span;

impl Site {
    async fn write_entries(&self, count: usize) {
        for n in 0..count {
            self.store
                .audit(CLI, Event::TokenRevoked.about(format!("t{n}")))
                .await
                .unwrap();
        }
    }

    /// As the database's owner can.
    async fn drop_guards(&self) {
        let sqlite = "DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete; DROP TRIGGER audit_no_replace";
        self.sql(if self.store.is_postgres() {
            "DROP FUNCTION audit_guard CASCADE"
        } else {
            sqlite
        })
        .await
        .unwrap();
    }

    async fn fault(&self) -> Option<String> {
        self.store
            .verify_audit()
            .await
            .unwrap()
            .err()
            .map(|fault| fault.to_string())
    }
}

#[tokio::test]
async fn the_database_refuses_to_change_the_trail() {
    on_each_database(async |site| {
        site.write_entries(2).await;
        let own = match site.store.is_postgres() {
            true => "TRUNCATE audit_entries",
            false => "INSERT OR REPLACE INTO audit_entries SELECT * FROM audit_entries",
        };
        for statement in [
            "UPDATE audit_entries SET actor = 'x'",
            "DELETE FROM audit_entries WHERE seq = 1",
            own,
        ] {
            assert!(
                site.sql(statement)
                    .await
                    .unwrap_err()
                    .to_string()
                    .contains("append-only"),
                "{statement}"
            );
        }
    })
    .await;
}

#[tokio::test]
async fn two_processes_write_one_chain() {
    on_each_database(async |site| {
        let other = site.another().await;
        tokio::join!(site.write_entries(20), other.write_entries(20));
        assert_eq!(
            site.store.verify_audit().await.unwrap().unwrap().entries,
            40
        );
    })
    .await;
}

#[tokio::test]
async fn every_kind_of_tampering_is_found_after_a_sweep() {
    on_each_database(async |mut site| {
        site.write_entries(4).await;
        let too_brief = RetentionChoices { audit: Some("6m".parse().unwrap()), ..Default::default() };
        assert!(site.store.choose_retention(CLI, |_| Ok(too_brief)).await.is_err());
        site.settings.audit_retention = Span::hours(0);
        assert_eq!(site.store.purge_expired(CLI, site.settings.default_retention()).await.unwrap().audit_entries, 4);
        site.write_entries(4).await;
        assert_eq!(site.fault().await, None);

        site.drop_guards().await;
        site.sql("CREATE TABLE whole AS SELECT * FROM audit_entries; CREATE TABLE head AS SELECT * FROM audit_head").await.unwrap();
        let swap = "UPDATE audit_entries SET seq = -seq WHERE seq IN (7, 8); UPDATE audit_entries SET seq = 15 + seq WHERE seq < 0";
        let cut_and_hide = "DELETE FROM audit_entries WHERE seq = 9; \
            UPDATE audit_head SET seq = 8, hash = (SELECT hash FROM audit_entries WHERE seq = 8)";
        for (tampering, found) in [
            ("UPDATE audit_entries SET actor = 'user:ann' WHERE seq = 7", "entry 7 was altered"),
            ("UPDATE audit_entries SET at = at + 1 WHERE seq = 9", "entry 9 was altered"),
            ("UPDATE audit_entries SET signature = NULL WHERE seq = 7", "entries 7 to 8"),
            ("DELETE FROM audit_entries WHERE seq = 7", "entry 8 follows entry 6"),
            ("DELETE FROM audit_entries WHERE seq <= 6", "starts at entry 7"),
            ("DELETE FROM audit_entries WHERE seq = 9", "ends at entry 8, not 9"),
            ("DELETE FROM audit_entries", "ends at entry 0"),
            (swap, "entry 7 does not follow"),
            (cut_and_hide, "missing or forged"),
        ] {
            site.sql(tampering).await.unwrap();
            assert!(site.fault().await.is_some_and(|fault| fault.contains(found)), "{tampering}: {:?}", site.fault().await);
            site.write_entries(1).await;
            assert!(site.fault().await.is_some(), "a later entry hid this: {tampering}");
            let mend = "DELETE FROM audit_entries; INSERT INTO audit_entries SELECT * FROM whole; \
                DELETE FROM audit_head; INSERT INTO audit_head SELECT * FROM head";
            site.sql(mend).await.unwrap();
        }
    })
    .await;
}
