//! `verify`: reads, judges and prints at the same time, in input order and in bounded memory.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use sentinelsandbox_engine::{
    Alert, Effort, Engine, Explanation, Judgement, Priority, RedactedAlert,
};
use serde::Serialize;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;

use super::backend::BackendFlag;
use super::output::say;
use super::report_file::ReportFlags;
use super::tally::Tally;
use super::twin_replays::TwinReplays;
use crate::cli::{report, sources, twin};
use crate::judging::start_engine;
use crate::process::termination;
use crate::settings::Settings;

/// How far reading may run ahead of printing, in alerts and in bytes of request.
const WINDOW: usize = 1024;
const WINDOW_BYTES: u32 = 32 << 20;

/// The arguments of `verify`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: sources::Arguments,
    #[command(flatten)]
    backend: BackendFlag,
    /// Print a JSON line for each alert
    #[arg(long)]
    json: bool,
    /// Show the statement or page that each input made, beside its control. This prints raw request
    /// text
    #[arg(long)]
    explain: bool,
    /// Judge only the alert with this id
    #[arg(long)]
    id: Option<String>,
    /// A mirror to use beside those in the data folder
    #[arg(long, value_name = "FILE")]
    mirror: Vec<PathBuf>,
    /// A twin to replay the alerts for its hosts on, after their verdicts
    #[arg(long, value_name = "FILE")]
    twin: Vec<PathBuf>,
    /// Fail if any alert has this priority or a higher one
    #[arg(long, value_name = "PRIORITY", value_parser = priority_parser())]
    fail_on: Option<Priority>,
    #[command(flatten)]
    report: ReportFlags,
}

fn priority_parser() -> impl TypedValueParser<Value = Priority> {
    PossibleValuesParser::new(Priority::ALL.iter().map(|priority| priority.code()))
        .try_map(|code| Priority::from_code(&code).ok_or("no priority has that name"))
}

/// An alert that the fixtures have judged.
struct Replied {
    alert: Alert,
    redacted: RedactedAlert,
    judgement: Judgement,
    explanation: Vec<Explanation>,
    /// Its share of the window, which is held until it is printed.
    _room: OwnedSemaphorePermit,
}

/// What is printed of an alert.
#[derive(Serialize)]
struct Judged {
    alert: RedactedAlert,
    #[serde(flatten)]
    judgement: Judgement,
    priority: Priority,
    cause: Option<String>,
    next_step: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanation: Vec<Explanation>,
}

impl Judged {
    fn new(alert: RedactedAlert, judgement: Judgement, explanation: Vec<Explanation>) -> Self {
        Self {
            priority: Priority::of(&alert, &judgement),
            cause: judgement.cause(&alert),
            next_step: judgement.next_step(),
            alert,
            judgement,
            explanation,
        }
    }
}

type Work = (Alert, oneshot::Sender<Replied>, OwnedSemaphorePermit);

/// Runs `verify`.
pub async fn run(arguments: Arguments, settings: Settings) -> Result<()> {
    let termination = termination()?;
    let settings = arguments.backend.apply(settings);
    let twins = arguments.twin.iter().map(|file| Ok(twin::read(file)?.twin));
    let twins = twins.collect::<Result<_>>()?;
    let engine = Arc::new(start_engine(&settings, &arguments.mirror).await?);
    let (work, queue) = mpsc::channel(WINDOW);
    let queue = Arc::new(Mutex::new(queue));
    let mut judges = JoinSet::new();
    for _ in 0..settings.replays {
        judges.spawn(judge(
            Arc::clone(&engine),
            Arc::clone(&queue),
            arguments.explain,
        ));
    }
    drop(queue);
    let twins = TwinReplays::new(&engine, twins, &settings.twins);
    let outcome = tokio::select! {
        outcome = stream(&arguments, work, twins) => outcome,
        () = termination => Err(anyhow::anyhow!("interrupted")),
    };
    judges.shutdown().await;
    engine.stop().await;
    outcome
}

/// Judges one alert after another, so that a slow one leaves the rest to the other judges.
async fn judge(engine: Arc<Engine>, queue: Arc<Mutex<mpsc::Receiver<Work>>>, explain: bool) {
    let mut batch = engine.batch();
    let next = async || queue.lock().await.recv().await;
    while let Some((alert, reply, room)) = next().await {
        let mut explanation = Vec::new();
        let (judgement, redacted) = if explain {
            let judgement;
            (judgement, explanation) = batch.explain(&alert).await;
            (judgement, RedactedAlert::of(&alert))
        } else {
            let judged = batch.judge_within(&alert, Effort::Large).await;
            judged.unwrap_or_else(|_| (engine.give_up(), RedactedAlert::summary(&alert)))
        };
        let _ = reply.send(Replied {
            alert,
            redacted,
            judgement,
            explanation,
            _room: room,
        });
    }
}

async fn stream(
    arguments: &Arguments,
    work: mpsc::Sender<Work>,
    mut twins: TwinReplays<'_>,
) -> Result<()> {
    let mut report_file = arguments.report.start(&arguments.sources.files)?;
    let progress = progress_bar(&arguments.sources.files)?;
    let (order, mut in_order) = mpsc::channel(WINDOW);
    let sources = arguments.sources.clone();
    let wanted = arguments.id.clone();
    let bar = progress.clone();
    let runtime = tokio::runtime::Handle::current();
    let window = Arc::new(Semaphore::new(WINDOW_BYTES as usize));
    let reader = tokio::task::spawn_blocking(move || {
        sources.each_alert(&bar, |alert| {
            if wanted.as_ref().is_some_and(|id| *id != alert.id) {
                return Ok(());
            }
            let bytes = u32::try_from(alert.size())
                .unwrap_or(u32::MAX)
                .min(WINDOW_BYTES);
            let room = runtime.block_on(Arc::clone(&window).acquire_many_owned(bytes))?;
            let (reply, judged) = oneshot::channel();
            let is_passed_on = order.blocking_send(judged).is_ok()
                && work.blocking_send((alert, reply, room)).is_ok();
            ensure!(is_passed_on, "judging has stopped");
            Ok(())
        })
    });

    let mut tally = Tally::default();
    while let Some(replied) = in_order.recv().await {
        let mut replied: Replied = replied.await.context("judging has stopped")?;
        replied.judgement.twin = twins.replay(&replied.alert, &replied.judgement).await;
        let judged = Judged::new(replied.redacted, replied.judgement, replied.explanation);
        tally.add(&judged.alert, &judged.judgement);
        if let Some(file) = &mut report_file {
            file.add(&judged.alert, &judged.judgement);
        }
        let mut text = if arguments.json {
            serde_json::to_string(&judged)?
        } else if arguments.explain {
            report::explained(&judged.alert, &judged.judgement, &judged.explanation)
        } else {
            report::line(&judged.alert, &judged.judgement)
        };
        if let Some(answer) = judged.judgement.twin.as_ref().filter(|_| !arguments.json) {
            text += &report::twin(answer);
        }
        progress.set_message(format!("{} judged", tally.total()));
        progress.suspend(|| say(text))?;
    }
    progress.finish_and_clear();
    let unreadable = reader.await??;
    if let Some(file) = report_file {
        file.write()?;
    }
    match tally.total() {
        0 if arguments.id.is_some() => bail!("no alert has that id; `normalize` shows the ids"),
        0 => eprintln!("no alerts were found"),
        _ if arguments.json => eprintln!("{tally}"),
        _ => say(format_args!("\n{tally}"))?,
    }
    twins.finish(tally.total())?;
    sources::fail_if_any(unreadable)?;
    if let Some(least) = arguments.fail_on {
        let (count, total) = (tally.at_or_above(least), tally.total());
        ensure!(
            count == 0,
            "alerts of priority {least} or higher: {count} of {total}"
        );
    }
    Ok(())
}

/// A progress bar, which is drawn only on a terminal. It follows bytes, since a stream does not say
/// how many alerts it holds.
fn progress_bar(files: &[PathBuf]) -> Result<ProgressBar> {
    let size = |file: &PathBuf| {
        file.metadata()
            .ok()
            .filter(std::fs::Metadata::is_file)
            .map(|metadata| metadata.len())
    };
    Ok(match files.iter().map(size).sum() {
        Some(bytes) => ProgressBar::new(bytes).with_style(ProgressStyle::with_template(
            "{bar:40} {percent}%  {msg}, {eta} left",
        )?),
        None => {
            ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {msg}")?)
        }
    })
}
