//! Which files showed the same domain, address or hash.

use std::collections::HashMap;

use anyhow::Result;
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect};
use sentinelsandbox_engine::files::FileReport;

use crate::domain::{AlertId, JobId, LinkedFile, SharedValue, linking_values};
use crate::store::db::connection::Store;
use crate::store::db::entities::sighting::{Column, Entity, Model};
use crate::store::db::entities::{file, job};
use crate::store::db::rows::ROWS_PER_STATEMENT;
use crate::store::db::writes::Writes;
use crate::store::jobs::lookup::find_job;

const MOST_VALUES: usize = 50;
const MOST_FILES_OF_A_VALUE: u64 = 5;

impl Store {
    /// Adds the rows for a job's [`linking_values`]. Those that its file already has are left.
    pub(in crate::store) fn add_sightings(
        &self,
        writes: &mut Writes,
        job: &job::Model,
        values: &[String],
    ) {
        for some in values.chunks(ROWS_PER_STATEMENT) {
            let rows = some.iter().map(|value| {
                let digest = self.digest_of_value(value);
                let row = Model {
                    id: format!("{digest}/{}", job.alert_id),
                    digest,
                    alert_id: job.alert_id.clone(),
                    job_id: job.id.clone(),
                };
                row.into_active_model()
            });
            let keep_first = OnConflict::column(Column::Id).do_nothing().to_owned();
            writes.add(Entity::insert_many(rows).on_conflict(keep_first));
        }
    }

    /// The values of a job's report that other files showed too. The rarest come first, since they
    /// say the most.
    pub async fn shared_values(
        &self,
        job_id: &JobId,
        report: Option<&FileReport>,
    ) -> Result<Vec<SharedValue>> {
        let own_id = find_job(&self.reader, job_id).await?.alert_id;
        let values = report.into_iter().flat_map(linking_values);
        let by_digest: HashMap<_, _> = values
            .map(|value| (self.digest_of_value(value), value))
            .collect();

        let mut counts: Vec<(i64, String)> = Vec::new();
        for digests in Vec::from_iter(by_digest.keys()).chunks(ROWS_PER_STATEMENT) {
            let query = Entity::find()
                .select_only()
                .expr(Column::Id.count())
                .column(Column::Digest)
                .filter(Column::Digest.is_in(digests.iter().copied()))
                .filter(Column::AlertId.ne(&own_id))
                .group_by(Column::Digest);
            counts.extend(
                query
                    .into_tuple::<(i64, String)>()
                    .all(&self.reader)
                    .await?,
            );
        }
        counts.sort_by_key(|(count, digest)| (*count, by_digest.get(digest)));

        let mut shared = Vec::new();
        for (count, digest) in counts.into_iter().take(MOST_VALUES) {
            shared.push(SharedValue {
                value: by_digest
                    .get(&digest)
                    .copied()
                    .unwrap_or_default()
                    .to_owned(),
                count,
                files: self.newest_files_with(&digest, &own_id).await?,
            });
        }
        Ok(shared)
    }

    async fn newest_files_with(&self, digest: &str, except: &AlertId) -> Result<Vec<LinkedFile>> {
        let sightings = Entity::find()
            .filter(Column::Digest.eq(digest))
            .filter(Column::AlertId.ne(except))
            .order_by_desc(Column::AlertId)
            .limit(MOST_FILES_OF_A_VALUE);
        let mut files = Vec::new();
        for Model {
            alert_id, job_id, ..
        } in sightings.all(&self.reader).await?
        {
            let file = file::Entity::find_by_id(alert_id).one(&self.reader).await?;
            files.extend(file.map(|file| LinkedFile {
                job_id,
                name: file.name,
            }));
        }
        Ok(files)
    }

    fn digest_of_value(&self, value: &str) -> String {
        self.identity.fingerprint("a sighting", &[value.as_bytes()])
    }
}
