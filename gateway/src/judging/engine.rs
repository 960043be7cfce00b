//! Starts the engine, and keeps its policy up to date while a process runs.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use sentinelsandbox_engine::{Engine, Mirror, Policy};
use tokio::sync::Mutex;

use crate::domain::StoredTwin;
use crate::judging::data_folder;
use crate::settings::Settings;
use crate::store::Store;

/// The path of this program. It is still this program after an upgrade has replaced its file.
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";

/// Starts an engine with the data folder's mirrors and these others, and logs which backend it
/// chose.
pub async fn start_engine(settings: &Settings, other_mirrors: &[PathBuf]) -> Result<Engine> {
    let policy = data_folder::policy_with_mirrors(settings, other_mirrors)?;
    let engine = Engine::start(policy, &settings.sandbox, OWN_EXECUTABLE.into()).await?;
    tracing::info!("backend: {}", engine.isolation());
    Ok(engine)
}

/// A running engine whose policy follows the mirror files and the database.
pub struct EngineHandle {
    engine: Engine,
    sources: Mutex<PolicySources>,
}

struct PolicySources {
    /// The policy from the settings and the mirror files, as they last were when all were valid.
    local: Policy,
    /// The revision of the database's part that has been laid over it, if any has.
    applied_revision: Option<String>,
    /// The twins as of that revision.
    twins: Arc<[StoredTwin]>,
}

impl EngineHandle {
    /// Starts the engine on the local policy alone.
    pub async fn start(settings: &Settings) -> Result<Self> {
        let sources = PolicySources {
            local: data_folder::policy_with_mirrors(settings, &[])?,
            applied_revision: None,
            twins: Arc::default(),
        };
        Ok(Self {
            engine: start_engine(settings, &[]).await?,
            sources: Mutex::new(sources),
        })
    }

    /// Reads the mirror files again. A change takes effect at the next
    /// [`catch_up`](Self::catch_up).
    pub async fn reload_files(&self, settings: &Settings) -> Result<()> {
        let local = data_folder::policy_with_mirrors(settings, &[])?;
        let mut sources = self.sources.lock().await;
        // A new policy empties the engine's cache, so it gets one only if a file has changed.
        if mirror_versions(&local) != mirror_versions(&sources.local) {
            sources.local = local;
            sources.applied_revision = None;
        }
        Ok(())
    }

    /// Applies every change that an admin has committed so far.
    pub async fn catch_up(&self, store: &Store) -> Result<()> {
        let mut sources = self.sources.lock().await;
        let revision = Some(store.policy_revision().await?);
        if sources.applied_revision == revision {
            return Ok(());
        }
        let mut policy = store.policy_choices().await?.over(sources.local.clone());
        let mut mirrors: Vec<Mirror> = store
            .mirrors()
            .await?
            .into_iter()
            .map(|stored| stored.mirror)
            .collect();
        // A mirror in the database takes the place of a file's that has the same name.
        for from_file in policy.mirrors.iter() {
            if mirrors.iter().all(|other| other.name() != from_file.name()) {
                mirrors.push(from_file.clone());
            }
        }
        policy.mirrors = mirrors.into();
        self.engine.set_policy(policy);
        sources.twins = store.twins().await?.into();
        sources.applied_revision = revision;
        Ok(())
    }

    /// The twins, as of the last [`catch_up`](Self::catch_up).
    pub async fn twins(&self) -> Arc<[StoredTwin]> {
        Arc::clone(&self.sources.lock().await.twins)
    }
}

impl std::ops::Deref for EngineHandle {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

fn mirror_versions(policy: &Policy) -> Vec<String> {
    policy.mirrors.iter().map(Mirror::version).collect()
}
