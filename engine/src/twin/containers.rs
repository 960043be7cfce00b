//! A twin's containers, and the relay between them.
//!
//! Neither has a network. The bytes of the database's connections pass through here unread.

use std::time::{Duration, Instant};

use sentinelsandbox_fixtures::RUNNER_VERSION;
use sentinelsandbox_model::redaction::redact;
use sentinelsandbox_protocol::twin::{
    BlindSpot, HttpRequest, Launch, MAX_NOTE_BYTES, Note, Order, SHARED_MEMORY, Service, Visit,
    seed_folder,
};
use tokio::time::timeout;

use super::file::{Container, Twin, may_be_writable};
use super::settings::TwinSettings;
use super::site;
use crate::sandbox::spec::{
    BorrowedFolder, EntryPoint, Image, Storage, USUAL_LIFETIME, User, WritableFolder,
};
use crate::sandbox::{
    Channel, ChannelError, ImageFacts, Pool, SandboxError, SandboxSpec, check_version,
};

/// What the supervisor needs in order to be another user than the service, to trace and end it, and
/// to put its files back.
const SUPERVISOR_PRIVILEGES: [&str; 8] = [
    "SETUID",
    "SETGID",
    "KILL",
    "SYS_PTRACE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "NET_BIND_SERVICE",
];
/// The user of an image that names none, or names root.
const USUAL_USER: &str = "10001";
const MOST_THREADS: u32 = 512;
const KERNEL_THREADS: u32 = 4096;
/// How long a supervisor may take beyond the time that it gives the service.
const GRACE: Duration = Duration::from_secs(30);

/// Why a twin did not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TwinError {
    /// A container could not be had, or was lost.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    /// The service did not start, or a step failed. The words are safe to print.
    #[error("the twin's {service} did not start: {words}")]
    NotStarted {
        /// `application` or `database`.
        service: &'static str,
        /// What the supervisor saw.
        words: String,
    },
    /// A request could not be sent, as when no CSRF token is found. The words are safe to print.
    #[error("the twin could not send a request: {0}")]
    NotSent(String),
    /// The application's supervisor gave no record, or that could not be examined.
    #[error("the twin did not finish a replay")]
    Unfinished,
}

/// One supervisor, and what it starts.
struct Side {
    channel: Channel,
    launch: Launch,
}

pub struct Containers {
    application: Side,
    database: Option<Side>,
    /// How long one order may take.
    patience: Duration,
    created: Instant,
}

impl Containers {
    /// Starts the supervisors. Their services are not yet running.
    pub async fn create(
        pool: &Pool,
        twin: &Twin,
        settings: &TwinSettings,
    ) -> Result<Self, TwinError> {
        let site = site::of(twin, settings);
        let requests = 2 + 2 * site.steps.len() + site.afterwards.len();
        let seconds = settings
            .start_seconds
            .saturating_add(settings.request_seconds.saturating_mul(requests as u64));
        let application = create_side(
            pool,
            &twin.app.container,
            twin.app.port,
            Service::Application(Box::new(site)),
            settings,
        );
        let database = async {
            let Some(database) = &twin.database else {
                return Ok(None);
            };
            let service = Service::Database(database.kind);
            create_side(
                pool,
                &database.container,
                database.port(),
                service,
                settings,
            )
            .await
            .map(Some)
        };
        // Both are awaited to their end, since a start that is dropped may leave a container.
        let (application, database) = tokio::join!(application, database);
        Ok(Self {
            application: application?,
            database: database?,
            patience: Duration::from_secs(seconds).saturating_add(GRACE),
            created: Instant::now(),
        })
    }

    /// Whether they should get no more work, so that no other worker takes them for abandoned.
    pub fn is_old(&self) -> bool {
        self.created.elapsed() > USUAL_LIFETIME / 2
    }

    /// Ends whatever is running, and starts both services from their images' own files.
    pub async fn restart(&mut self) -> Result<Vec<BlindSpot>, TwinError> {
        // Until it has stopped, the old application could write to the new database.
        self.ask_application(Order::Stop).await?;
        if let Some(database) = &mut self.database {
            let order = Order::Start(Box::new(database.launch.clone()));
            let note = ask(
                &mut database.channel,
                Some(&mut self.application.channel),
                &order,
                self.patience,
            )
            .await?;
            started(note, "database")?;
        }
        let order = Order::Start(Box::new(self.application.launch.clone()));
        started(self.ask_application(order).await?, "application")
    }

    pub async fn visit(&mut self, request: &HttpRequest) -> Result<Visit, TwinError> {
        match self.ask_application(Order::Visit(request.clone())).await? {
            Note::Visited(visit) => Ok(visit),
            Note::Failed(words) => Err(TwinError::NotSent(redact(&words))),
            _ => Err(TwinError::Unfinished),
        }
    }

    async fn ask_application(&mut self, order: Order) -> Result<Note, SandboxError> {
        let database = self.database.as_mut().map(|side| &mut side.channel);
        ask(
            &mut self.application.channel,
            database,
            &order,
            self.patience,
        )
        .await
    }
}

fn started(note: Note, service: &'static str) -> Result<Vec<BlindSpot>, TwinError> {
    match note {
        Note::Started(blind_spots) => Ok(blind_spots),
        Note::Failed(words) => Err(TwinError::NotStarted {
            service,
            words: redact(&words),
        }),
        _ => Err(TwinError::Unfinished),
    }
}

/// Gives one supervisor an order, and relays between it and the other until it answers.
async fn ask(
    asked: &mut Channel,
    mut other: Option<&mut Channel>,
    order: &Order,
    patience: Duration,
) -> Result<Note, SandboxError> {
    let relaying = async {
        asked.send(order).await?;
        loop {
            let from_other = async {
                match &mut other {
                    Some(other) => other.receive::<Note>(MAX_NOTE_BYTES).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                note = asked.receive::<Note>(MAX_NOTE_BYTES) => match (note?, &mut other) {
                    (Note::Relay(frame), Some(other)) => other.send(&Order::Relay(frame)).await?,
                    (answer, _) => return Ok(answer),
                },
                note = from_other => if let Note::Relay(frame) = note? {
                    asked.send(&Order::Relay(frame)).await?;
                },
            }
        }
    };
    match timeout(patience, relaying).await {
        Ok(Ok(answer)) => Ok(answer),
        // What it said may quote an alert, and errors are logged.
        Ok(Err(ChannelError::Unreadable(_))) => {
            Err(SandboxError::Runner("its note was unreadable".to_owned()))
        }
        Ok(Err(error)) => Err(SandboxError::Runner(error.words())),
        Err(_) => Err(SandboxError::Silent),
    }
}

async fn create_side(
    pool: &Pool,
    container: &Container,
    port: u16,
    service: Service,
    settings: &TwinSettings,
) -> Result<Side, SandboxError> {
    let facts = pool.backend().describe_image(&container.image).await?;
    let launch = launch_of(container, &facts, port, service, settings);
    let mut channel = pool
        .launch(&spec_of(&facts.id, &launch.writable, settings))
        .await?;
    check_version(&channel.greeting::<String>().await?, RUNNER_VERSION)?;
    Ok(Side { channel, launch })
}

/// How the service starts: as Docker would start it, with what the description changes.
fn launch_of(
    container: &Container,
    facts: &ImageFacts,
    port: u16,
    service: Service,
    settings: &TwinSettings,
) -> Launch {
    // The engine would give an image's own volumes a disk, which no restart would clean.
    let folders = container.writable.iter().chain(&facts.volumes);
    let mut writable: Vec<_> = folders
        .map(|folder| folder.trim_end_matches('/').to_owned())
        .collect();
    writable.retain(|folder| may_be_writable(folder));
    writable.push("/tmp".to_owned());
    writable.sort();
    writable.dedup();

    let own_user = facts
        .user
        .split(':')
        .next()
        .filter(|user| !["", "0", "root"].contains(user));
    let usual_user = if own_user.is_some() {
        &facts.user
    } else {
        USUAL_USER
    };
    Launch {
        command: container
            .command
            .clone()
            .unwrap_or_else(|| facts.command.clone()),
        environment: facts
            .environment
            .iter()
            .cloned()
            .chain(container.env.clone())
            .collect(),
        working_folder: facts.working_folder.clone(),
        user: container.user.as_deref().unwrap_or(usual_user).to_owned(),
        writable,
        port,
        start_seconds: settings.start_seconds,
        service,
    }
}

fn spec_of(image_id: &str, writable: &[String], settings: &TwinSettings) -> SandboxSpec {
    let mut spec = SandboxSpec::hardened(EntryPoint::Supervisor, settings.memory_mb);
    spec.image = Image::Named(image_id.to_owned());
    spec.user = User::ROOT;
    spec.privileges = &SUPERVISOR_PRIVILEGES;
    spec.limits.threads = MOST_THREADS;
    spec.limits.kernel_threads = KERNEL_THREADS;
    spec.resolves_on_loopback = true;
    let in_memory = |path: &str| WritableFolder {
        path: path.to_owned(),
        megabytes: settings.memory_mb,
        allows_programs: false,
    };
    let mut folders = vec![in_memory(SHARED_MEMORY)];
    for (position, path) in writable.iter().enumerate() {
        folders.push(in_memory(path));
        spec.borrowed_folders.push(BorrowedFolder {
            image: image_id.to_owned(),
            source: path.clone(),
            target: seed_folder(position),
        });
    }
    spec.storage = Storage::ReadOnly { writable: folders };
    spec
}
