//! Fills in the listings that release 0.1.0 wrote, which lack a priority, an event's time and the
//! rules' sites. A migration cannot, since those come from reading each verdict.

use anyhow::Result;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QuerySelect, Select};

use crate::audit::Actor;
use crate::store::db::connection::Store;
use crate::store::db::entities::{job, listing};
use crate::store::db::rows::{ROWS_PER_STATEMENT, by_key};
use crate::store::db::writes::insert_all;
use crate::store::jobs::records::read_readable_jobs;
use crate::store::reports::index::Relisting;
use crate::store::reports::listings::ListedJob;
use crate::store::reports::tallies::move_in_tallies;

impl Store {
    /// Fills in all of them, a batch at a time. If it is cut short, the next start goes on.
    pub(super) async fn fill_listings(&self) -> Result<()> {
        while unfilled().one(&self.reader).await?.is_some() && self.fill_batch().await? > 0 {}
        Ok(())
    }

    async fn fill_batch(&self) -> Result<usize> {
        let change = self.change().await?;
        let transaction = &change.transaction;
        let listings = unfilled()
            .limit(ROWS_PER_STATEMENT as u64)
            .all(transaction)
            .await?;
        let ids: Vec<_> = listings.iter().map(|listing| listing.id.clone()).collect();
        let rows = job::Entity::find().filter(job::Column::Id.is_in(&ids));
        let mut rows = by_key(rows.all(transaction).await?, |row| &row.id);
        let records = read_readable_jobs(transaction, &ids).await?;
        let mut records = by_key(records, |record| &record.id);

        let mut changes = Vec::new();
        let mut sites = Vec::new();
        for earlier in listings {
            let (Some(job), Some(record)) = (rows.remove(&earlier.id), records.remove(&earlier.id))
            else {
                continue;
            };
            let (Some(original), Some(standing)) = (record.judgement(), record.standing()) else {
                continue;
            };
            // That release went on counting an overruled job under the engine's verdict.
            let as_counted = listing::Model {
                verdict: original.verdict.code().to_owned(),
                ..earlier.clone()
            };
            move_in_tallies(transaction, &[(&as_counted, &earlier)]).await?;

            let listed = ListedJob {
                job,
                alert: record.alert.clone(),
                judgement: standing.into_owned(),
                has_skipped_files: false,
            };
            sites.extend(
                listed
                    .sites()
                    .into_iter()
                    .map(IntoActiveModel::into_active_model),
            );
            let later = listing::Model {
                words: earlier.words.clone(),
                ..listed.listing(earlier.campaign_id.clone())
            };
            changes.push(Relisting { earlier, later });
        }
        insert_all(transaction, sites).await?;
        change.relist(&changes).await?;
        change.commit(&Actor::Gateway, []).await?;
        Ok(changes.len())
    }
}

fn unfilled() -> Select<listing::Entity> {
    listing::Entity::find().filter(listing::Column::EventAt.is_null())
}
