//! A twin's description.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use sentinelsandbox_encoding::text::without_mark;
use sentinelsandbox_model::validation::{self, Schema};
use sentinelsandbox_model::{Alert, Invalid, Verdict, host};
use sentinelsandbox_protocol::twin::DatabaseKind;
use serde::Deserialize;
use serde_json::Value;

/// The format of a twin's file, as JSON Schema.
pub const TWIN_SCHEMA: &str = include_str!("schema.json");

/// The folders that belong to the kernel or to the supervisor.
const RESERVED_FOLDERS: [&str; 5] = ["proc", "sys", "dev", "runner", ".sentinelsandbox"];

/// An admin's description of an application, from which throw-away copies of it are started.
///
/// It can hold test credentials, so it is never printed.
#[derive(Clone, Deserialize)]
pub struct Twin {
    name: String,
    pub(super) hosts: Vec<String>,
    pub(super) app: Application,
    pub(super) database: Option<Database>,
    pub(super) csrf: Option<Csrf>,
    #[serde(default)]
    pub(super) steps: Vec<Step>,
    /// The pages to fetch after each request.
    #[serde(default)]
    pub(super) afterwards: Vec<String>,
    replay_cleared: Option<bool>,
}

/// What the application and the database have in common. What is not given is the image's own.
#[derive(Clone, Deserialize)]
pub(super) struct Container {
    pub image: String,
    pub user: Option<String>,
    #[serde(default)]
    pub writable: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub command: Option<Vec<String>>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Application {
    #[serde(flatten)]
    pub container: Container,
    pub port: u16,
    pub ready: Option<String>,
    /// Set on every request.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Database {
    #[serde(flatten)]
    pub container: Container,
    pub kind: DatabaseKind,
    port: Option<u16>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Csrf {
    pub page: String,
    pub field: String,
    pub header: Option<String>,
    pub pattern: Option<String>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Step {
    pub method: Option<String>,
    pub path: String,
    pub form: Option<BTreeMap<String, String>>,
    pub json: Option<Value>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub csrf: Option<Csrf>,
    pub expect: Option<u16>,
    pub bearer: Option<String>,
}

impl Twin {
    /// Reads a twin's file, and reports all that is wrong with it.
    pub fn parse(toml: &str) -> Result<Self, Invalid> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::built_in(TWIN_SCHEMA));
        // The parser's own message would quote the line, which may hold a password.
        let document: Value = toml::from_str(without_mark(toml)).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = without_mark(toml)
                .bytes()
                .take(start)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1;
            validation::invalid(format!("line {line}: {}", error.message()))
        })?;
        let twin: Self = SCHEMA.read(&document)?;
        validation::require_none(twin.problems())?;
        Ok(twin)
    }

    /// The name that the file gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pinned image of its application.
    pub fn image(&self) -> &str {
        &self.app.container.image
    }

    /// The pinned images of its application and its database.
    pub fn images(&self) -> Vec<&str> {
        let mut images = vec![self.image()];
        images.extend(self.database.iter().map(|it| it.container.image.as_str()));
        images
    }

    /// The hosts whose alerts it takes.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// Whether it takes alerts that have this verdict.
    pub fn takes(&self, verdict: Verdict) -> bool {
        !verdict.is_cleared() || self.replay_cleared.unwrap_or(true)
    }

    /// Whether an alert's request was for one of its hosts. It is `None` if the log has no host.
    pub fn serves(&self, alert: &Alert) -> Option<bool> {
        let host = host::as_served(alert.request.as_ref()?)?;
        Some(self.hosts.iter().any(|own| {
            let own = own.to_lowercase();
            match own.strip_prefix('*') {
                Some(domain) => host.ends_with(domain),
                None => host == own,
            }
        }))
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = self.app.container.problems("app");
        if let Some(database) = &self.database {
            problems.extend(database.container.problems("database"));
            if database.port() == self.app.port {
                problems.push("`app.port` and `database.port` are the same".to_owned());
            }
        }
        if self
            .steps
            .iter()
            .any(|step| step.form.is_some() && step.json.is_some())
        {
            problems.push("a step has both `form` and `json`".to_owned());
        }
        let sources = self
            .steps
            .iter()
            .filter_map(|step| step.csrf.as_ref())
            .chain(&self.csrf);
        for pattern in sources.filter_map(|csrf| csrf.pattern.as_deref()) {
            if !Regex::new(pattern).is_ok_and(|pattern| pattern.captures_len() > 1) {
                problems
                    .push("`csrf.pattern` must be a regular expression with a group".to_owned());
            }
        }
        problems
    }
}

impl Container {
    fn problems(&self, table: &str) -> Vec<String> {
        let mut problems = Vec::new();
        if !is_pinned(&self.image) {
            problems.push(format!(
                "`{table}.image` must be an image id or a digest, since a tag can move; \
                `docker image inspect --format '{{{{.Id}}}}' TAG` prints the id"
            ));
        }
        if !self.writable.iter().all(|folder| may_be_writable(folder)) {
            problems.push(format!(
                "`{table}.writable` takes absolute paths of folders, other than / and those under /{}",
                RESERVED_FOLDERS.join(", /")
            ));
        }
        problems
    }
}

impl Database {
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(match self.kind {
            DatabaseKind::Mariadb => 3306,
            DatabaseKind::Postgres => 5432,
        })
    }
}

/// Whether it is `sha256:…`, or `repository@sha256:…`.
fn is_pinned(image: &str) -> bool {
    let is_in_name =
        |character: char| character.is_ascii_alphanumeric() || "._-/:".contains(character);
    let (repository, digest) = image.split_once('@').unwrap_or(("", image));
    let digits = digest.strip_prefix("sha256:").unwrap_or_default();
    repository.chars().all(is_in_name)
        && digits.len() == 64
        && digits.chars().all(|digit| digit.is_ascii_hexdigit())
}

pub(super) fn may_be_writable(folder: &str) -> bool {
    let mut steps = folder.trim_end_matches('/').split('/');
    let is_absolute = steps.next() == Some("");
    let steps: Vec<_> = steps.collect();
    is_absolute
        && steps
            .first()
            .is_some_and(|first| !RESERVED_FOLDERS.contains(first))
        && steps.iter().all(|step| !["", ".", ".."].contains(step))
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    /// A twin's file, with more lines in its `[app]` table or after it.
    pub fn file(more: &str) -> String {
        let image = format!("sha256:{}", "0a".repeat(32));
        format!(
            "version = 1\nname = 'shop'\nhosts = ['Shop.example.com', '*.shop.example']\n[app]\nimage = '{image}'\nport = 80\n{more}"
        )
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause_and_without_its_passwords() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        assert!(
            Twin::parse(&file("").replace("sha256", "registry.example:5000/shop@sha256")).is_ok()
        );
        for (text, words) in [
            (file("").replace(&digest, "shop:1.2"), "a tag can move"),
            (file("writable = ['/proc/1']"), "`app.writable`"),
            (file("writable = ['/tmp/..']"), "`app.writable`"),
            (file("writable = ['/']"), "`app.writable`"),
            (file("ports = 1"), "ports"),
            (
                file("[csrf]\npage = '/'\nfield = 't'\npattern = 'no group'"),
                "with a group",
            ),
            (
                file("[[steps]]\npath = '/'\nform = {password = hunter2}"),
                "line 9",
            ),
        ] {
            let problem = Twin::parse(&text).err().unwrap().to_string();
            assert!(
                problem.contains(words) && !problem.contains("hunter2"),
                "{problem}"
            );
        }
    }

    #[test]
    fn it_serves_its_hosts_and_their_listed_subdomains() {
        let twin = Twin::parse(&file("")).unwrap();
        let serves = |headers| {
            twin.serves(
                &Alert::from_json(json!({"id": "a", "request": {"headers": headers}})).unwrap(),
            )
        };
        for (host, expected) in [
            ("shop.example.com:443", true),
            ("a.shop.example", true),
            ("ashop.example", false),
        ] {
            assert_eq!(serves(json!([["Host", host]])), Some(expected), "{host}");
        }
        assert_eq!(serves(json!([])), None);
    }
}
