//! A PostgreSQL server of one test's own, which it may crash.

use std::process::Command;

use tempfile::TempDir;

use super::needs;
use super::product::Installation;

pub struct Postgres {
    folder: TempDir,
    pub url: String,
}

impl Postgres {
    pub fn start() -> Option<Self> {
        let mut server = Self {
            folder: tempfile::tempdir().unwrap(),
            url: String::new(),
        };
        server.url = server
            .script("start")
            .map(|url| format!("{}/postgres", url.trim()))
            .unwrap_or_default();
        needs::has("PostgreSQL", !server.url.is_empty()).then_some(server)
    }

    pub fn installation(&self) -> Installation {
        self.as_store_of(Installation::embedded())
    }

    pub fn as_store_of(&self, installation: Installation) -> Installation {
        let key = Installation::embedded().output(&["keys", "generate"], "");
        installation
            .with("SENTINEL_DATABASE_URL", &self.url)
            .with("SENTINEL_KEYS", key.trim())
    }

    pub fn crash(&self) {
        self.script("crash").unwrap();
    }

    pub fn recover(&self) {
        self.script("start").unwrap();
    }

    pub fn count(&self, query: &str) -> usize {
        let output = Command::new("psql")
            .args(["--no-psqlrc", "-At", "-c", query, &self.url])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout)
            .trim()
            .parse()
            .unwrap_or_else(|_| panic!("{query}: {output:?}"))
    }

    fn script(&self, action: &str) -> Option<String> {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/postgres"))
            .arg(action)
            .arg(self.folder.path())
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.script("crash");
    }
}
