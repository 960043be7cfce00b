//! Drafts a twin's file from an image, or from the services of a Compose file.

use std::fmt::Write;

use serde_json::Value;

use super::containers::TwinError;
use crate::sandbox::{ImageFacts, SandboxError, SandboxSettings, backends};
use crate::toml_text::quoted;

/// What shows a service to be a database, and how a twin runs it.
struct Database {
    kind: &'static str,
    user: &'static str,
    port: u16,
    /// How its official images' names start.
    names: [&'static str; 2],
}

const DATABASES: [Database; 2] = [
    Database {
        kind: "mariadb",
        user: "mysql",
        port: 3306,
        names: ["mariadb", "mysql"],
    },
    Database {
        kind: "postgres",
        user: "postgres",
        port: 5432,
        names: ["postgres", "postgis"],
    },
];

const DATABASE_EXAMPLE: &str = r#"
# If it has a database, which it must look for on 127.0.0.1:
# [database]
# kind = "postgres"   # or "mariadb"
# image = "sha256:…"
# user = "postgres"
# writable = ["/run"]
"#;

const EXAMPLES: &str = r#"
# To sign in, or to make the data that a route needs:
# [[steps]]
# path = "/login"
# form = { user = "test", password = "test" }
# csrf = { page = "/login", field = "csrf_token" }
# expect = 302

# If requests need a fresh CSRF token:
# [csrf]
# page = "/account"
# field = "csrf_token"
"#;

/// A draft for an application with no database. `image` is a local image's tag or id.
pub async fn skeleton_from_image(
    settings: &SandboxSettings,
    name: &str,
    image: &str,
) -> Result<String, TwinError> {
    let facts = backends::for_commands(settings)
        .await?
        .describe_image(image)
        .await?;
    Ok(
        heading(name)
            + &application_table(&facts, &Value::Null, None)
            + DATABASE_EXAMPLE
            + EXAMPLES,
    )
}

/// A draft for a Compose file's application and database, whose images must be local.
///
/// `service` names the application. Without it, that is the first service that is no database.
pub async fn skeleton_from_compose(
    settings: &SandboxSettings,
    name: &str,
    yaml: &str,
    service: Option<&str>,
) -> Result<String, TwinError> {
    let unusable = |problem: String| TwinError::from(SandboxError::Unsupported(problem));
    let document: Value = serde_norway::from_str(yaml)
        .map_err(|error| unusable(format!("the Compose file is not YAML: {error}")))?;
    let services = || document["services"].as_object().into_iter().flatten();
    let backend = backends::for_commands(settings).await?;
    let mut databases = Vec::new();
    for (name, service) in services() {
        let image = service["image"].as_str().unwrap_or_default();
        // A service that the twin leaves out need not have its image here.
        let ports = backend.describe_image(image).await.map(|facts| facts.ports);
        if let Some(database) = database_in(image, &ports.unwrap_or_default()) {
            databases.push((name, service, database));
        }
    }
    let is_chosen = |(own_name, _): &(&String, &Value)| match service {
        Some(wanted) => wanted == *own_name,
        None => databases.iter().all(|(name, ..)| name != own_name),
    };
    let (own_name, application) = services()
        .find(is_chosen)
        .ok_or_else(|| unusable("the Compose file has no such service".to_owned()))?;
    let image = application["image"].as_str().ok_or_else(|| {
        unusable(format!(
            "the service {} has no `image`; build it, and name the image there",
            quoted(own_name)
        ))
    })?;

    let database = databases.first();
    let database_name = database.map(|(name, ..)| name.as_str());
    let mut text = heading(name)
        + &application_table(
            &backend.describe_image(image).await?,
            application,
            database_name,
        );
    if let Some((_, service, Database { kind, user, .. })) = database {
        let facts = backend
            .describe_image(service["image"].as_str().unwrap_or_default())
            .await?;
        text += &format!(
            "\n[database]\nkind = \"{kind}\"\nimage = {}\nuser = \"{user}\"\n",
            quoted(&facts.id)
        );
        text += "writable = [\"/run\"]\n";
        text += &command_and_variables(service, &facts, None);
    } else {
        text += DATABASE_EXAMPLE;
    }
    Ok(text + EXAMPLES)
}

/// The database that an image holds, by the one port that it exposes or else by its name.
fn database_in(image: &str, ports: &[u16]) -> Option<&'static Database> {
    let name = image.rsplit('/').next()?;
    let has_its_name = |database: &&Database| database.names.iter().any(|it| name.starts_with(it));
    let by_port = DATABASES.iter().find(|database| ports == [database.port]);
    by_port.or(DATABASES.iter().find(has_its_name))
}

fn heading(name: &str) -> String {
    format!(
        "version = 1\nname = {}\nhosts = [\"www.example.com\"]   # alerts for these hosts are replayed here\n\
        # afterwards = [\"/comments\"]   # pages that show what a request stored\n",
        quoted(name)
    )
}

fn application_table(facts: &ImageFacts, service: &Value, database_name: Option<&str>) -> String {
    let port = port_of(service).or(facts.ports.first().copied());
    let mut text = format!("\n[app]\nimage = {}\n", quoted(&facts.id));
    text += &match port {
        Some(port) => format!("port = {port}\n"),
        None => "port = 8080   # a guess: the image names no port\n".to_owned(),
    };
    text += &match service["user"].as_str().unwrap_or(&facts.user) {
        "" | "0" | "root" => {
            "# user = \"www-data\"   # never root; without one, it runs as 10001\n".to_owned()
        }
        user => format!("user = {}\n", quoted(user)),
    };
    text += "writable = [\"/run\"]   # beside /tmp and the image's own volumes; the rest is read-only\nready = \"/\"\n";
    text + &command_and_variables(service, facts, database_name)
}

/// The container's own port in a service's first `ports` entry, such as `"8000:80/tcp"`.
fn port_of(service: &Value) -> Option<u16> {
    let entry = &service["ports"][0];
    let text = plain(entry.get("target").unwrap_or(entry));
    text.rsplit(':').next()?.split('/').next()?.parse().ok()
}

/// What a service changes of its image. The database's host becomes loopback.
fn command_and_variables(
    service: &Value,
    facts: &ImageFacts,
    database_name: Option<&str>,
) -> String {
    let mut text = String::new();
    let words = match &service["command"] {
        Value::Array(words) => words.iter().map(plain).collect(),
        Value::String(line) => line.split_whitespace().map(str::to_owned).collect(),
        _ => Vec::new(),
    };
    if !words.is_empty() {
        let _ = writeln!(
            text,
            "command = {}",
            Value::from([facts.entry_point.clone(), words].concat())
        );
    }
    let variables: Vec<_> = match &service["environment"] {
        Value::Object(map) => map
            .iter()
            .map(|(name, value)| format!("{name}={}", plain(value)))
            .collect(),
        Value::Array(list) => list.iter().map(plain).collect(),
        _ => Vec::new(),
    };
    for (name, value) in variables
        .iter()
        .filter_map(|variable| variable.split_once('='))
    {
        let value = database_name.map_or(value.to_owned(), |host| on_loopback(name, value, host));
        let _ = writeln!(text, "env.{} = {}", quoted(name), quoted(&value));
    }
    text
}

/// A variable's value, with the database's host replaced where it stands as one.
fn on_loopback(name: &str, value: &str, host: &str) -> String {
    let names_a_host = ["HOST", "SERVER", "ADDR"]
        .iter()
        .any(|word| name.contains(word));
    match value.strip_prefix(host) {
        Some(port) if names_a_host && (port.is_empty() || port.starts_with(':')) => {
            format!("127.0.0.1{port}")
        }
        _ => value
            .replace(&format!("@{host}:"), "@127.0.0.1:")
            .replace(&format!("@{host}/"), "@127.0.0.1/"),
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_is_known_by_its_port_whatever_its_image_is_called() {
        let kind = |image, ports: &[u16]| database_in(image, ports).map(|it| it.kind);
        assert_eq!(kind("team/shop-data:3", &[5432]), Some("postgres"));
        assert_eq!(kind("library/mysql:8", &[3306, 33060]), Some("mariadb"));
        assert_eq!(kind("team/all-in-one", &[80, 3306]), None);
    }
}
