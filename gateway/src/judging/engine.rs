//! The engine of a process that runs sandboxes, and the policy that it is kept on.

use anyhow::Result;
use sentinelsandbox_engine::{Engine, Mirror, Policy};
use tokio::sync::Mutex;

use crate::settings::Settings;
use crate::store::Store;

pub struct EngineHandle {
    pub engine: Engine,
    sources: Mutex<Sources>,
}

struct Sources {
    /// From the settings and the mirror files, as they last were when all were valid.
    local: Policy,
    /// Of the database's part, as last applied.
    revision: Option<String>,
}

impl EngineHandle {
    pub async fn start(settings: &Settings) -> Result<Self> {
        let sources = Sources {
            local: settings.policy_with_mirrors(&[])?,
            revision: None,
        };
        Ok(Self {
            engine: settings.start_engine(&[]).await?,
            sources: Mutex::new(sources),
        })
    }

    pub async fn reload_files(&self, settings: &Settings) -> Result<()> {
        let (local, mut sources) = (
            settings.policy_with_mirrors(&[])?,
            self.sources.lock().await,
        );
        // A new policy empties the engine's cache, so there is one only if a file has changed.
        if local.mirrors.iter().map(Mirror::version).ne(sources
            .local
            .mirrors
            .iter()
            .map(Mirror::version))
        {
            *sources = Sources {
                local,
                revision: None,
            };
        }
        Ok(())
    }

    /// Applies every change that an admin has committed so far.
    pub async fn catch_up(&self, store: &Store) -> Result<()> {
        let mut sources = self.sources.lock().await;
        let revision = Some(store.policy_revision().await?);
        if sources.revision != revision {
            let mut policy = store.policy_choices().await?.over(sources.local.clone());
            let stored: Vec<_> = store
                .mirrors()
                .await?
                .into_iter()
                .map(|stored| stored.mirror)
                .collect();
            let files = policy
                .mirrors
                .iter()
                .filter(|file| stored.iter().all(|stored| stored.name() != file.name()));
            policy.mirrors = stored.iter().chain(files).cloned().collect();
            self.engine.set_policy(policy);
            sources.revision = revision;
        }
        Ok(())
    }
}
