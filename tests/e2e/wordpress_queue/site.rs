//! WordPress and its database, in containers that have no network.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::cases::HOST;
use crate::support::{eventually, needs};
use crate::twins::wordpress::twin;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/wordpress_queue");
const PLUGINS: &str = "/var/lib/wordpress/wp-content/mu-plugins";

pub struct Site {
    _app: Container,
    _database: Container,
    shared: TempDir,
}

impl Site {
    pub async fn start(image: &str) -> Self {
        // The application's user makes the socket here.
        let shared = tempfile::tempdir().unwrap();
        fs::set_permissions(shared.path(), Permissions::from_mode(0o777)).unwrap();
        let database = start_database(image);
        let options = [
            &format!("--network=container:{}", database.0),
            &format!("--volume={}:/shared", shared.path().display()),
            &format!("--volume={HERE}/relay.php:/relay.php:ro"),
            &format!("--volume={HERE}/no-flood-limit.php:{PLUGINS}/no-flood-limit.php:ro"),
        ];
        let command = ["sh", "-c", "php /relay.php & exec apache2 -DFOREGROUND"];
        let site = Self {
            _app: Container::start(&options.map(String::as_str), image, &command),
            _database: database,
            shared,
        };
        eventually("WordPress answers", async || {
            site.front_page()
                .is_ok_and(|reply| reply.starts_with("HTTP/1.0 200"))
        })
        .await;
        site
    }

    pub fn socket(&self) -> PathBuf {
        self.shared.path().join("socket")
    }

    fn front_page(&self) -> std::io::Result<String> {
        let mut connection = UnixStream::connect(self.socket())?;
        write!(connection, "GET / HTTP/1.0\r\nHost: {HOST}\r\n\r\n")?;
        let mut reply = String::new();
        connection.read_to_string(&mut reply)?;
        Ok(reply)
    }
}

/// Starts MariaDB with the twin's command, but as root, who owns the image's data.
fn start_database(image: &str) -> Container {
    let twin: toml::Table = twin(image).parse().unwrap();
    let words = twin["database"]["command"].as_array().unwrap();
    let mut command = Vec::from_iter(words.iter().map(|word| word.as_str().unwrap()));
    command.push("--user=root");
    Container::start(&["--network=none", "--user=root"], image, &command)
}

/// A container's id. Dropping it removes the container.
struct Container(String);

impl Container {
    fn start(options: &[&str], image: &str, command: &[&str]) -> Self {
        // It ends by itself after an hour, since a test that is killed drops nothing.
        let (run, limited) = (["run", "--detach", "--rm"], [image, "timeout", "1h"]);
        Self(needs::docker(&[&run, options, &limited, command].concat()).unwrap())
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        needs::docker(&["rm", "--force", &self.0]);
    }
}
