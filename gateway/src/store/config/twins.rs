//! The twins that admins have described.

use anyhow::{Result, ensure};

use crate::audit::{Actor, Event};
use crate::domain::StoredTwin;
use crate::store::config::sealed;
use crate::store::db::connection::Store;
use crate::store::db::database::Transaction;
use crate::support::error::UserError;

const TWIN: &str = "twin/";

impl Store {
    /// The twins, by name.
    pub async fn twins(&self) -> Result<Vec<StoredTwin>> {
        let mut twins = Vec::new();
        for (_, toml) in sealed::read_all(&self.reader, &self.keys, TWIN).await? {
            twins.push(StoredTwin::parse(toml)?);
        }
        Ok(twins)
    }

    /// Writes a twin's file, in place of any of its name.
    pub(in crate::store) async fn write_twin(
        &self,
        transaction: &Transaction,
        StoredTwin { twin, toml }: &StoredTwin,
    ) -> Result<()> {
        let id = format!("{TWIN}{}", twin.name());
        sealed::write(transaction, &self.keys, &id, toml).await?;
        self.revise(transaction).await
    }

    /// Deletes the twin of this name. The answers that it gave stay with their jobs.
    pub async fn remove_twin(&self, actor: &Actor, name: &str) -> Result<()> {
        let change = self.change().await?;
        let existed = sealed::remove(&change.transaction, &format!("{TWIN}{name}")).await?;
        ensure!(existed, UserError::Missing("twin"));
        self.revise(&change.transaction).await?;
        change.commit(actor, [Event::TwinRemoved.about(name)]).await
    }
}
