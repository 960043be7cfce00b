//! `retention`: shows, changes and applies retention.

use std::collections::BTreeMap;

use anyhow::Result;

use super::output::say;
use crate::audit::Actor;
use crate::domain::{Expired, RetentionChoices};
use crate::settings::Settings;
use crate::store::Store;
use crate::support::values::Span;

/// The subcommands of `retention`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show how long things are kept
    Show,
    /// Change how long things are kept, with times such as 24h or 90d
    #[command(arg_required_else_help = true)]
    Set {
        /// Unredacted alerts and quarantined files
        #[arg(long, value_name = "TIME")]
        raw: Option<Span>,
        /// Verdicts, with their redacted alerts; at least 1h
        #[arg(long, value_name = "TIME")]
        verdicts: Option<Span>,
        /// The audit trail; at least 7d
        #[arg(long, value_name = "TIME")]
        audit: Option<Span>,
        /// While it is on, nothing is purged
        #[arg(long, value_name = "true|false")]
        legal_hold: Option<bool>,
        /// Only count what the next sweep would then delete
        #[arg(long)]
        preview: bool,
    },
    /// Put one job's alert under a legal hold
    Hold {
        /// The job's id
        job: String,
        /// Lift the hold instead
        #[arg(long)]
        lift: bool,
    },
    /// Delete now what is past its retention. A gateway does so every minute
    Sweep,
}

/// Runs `retention`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let store = Store::open_existing(&settings.store_location()).await?;
    let actor = &Actor::CommandLine;
    match command {
        Command::Show => {}
        Command::Set {
            raw,
            verdicts,
            audit,
            legal_hold,
            preview,
        } => {
            let choose = |chosen: &RetentionChoices| RetentionChoices {
                raw: raw.or(chosen.raw),
                verdicts: verdicts.or(chosen.verdicts),
                audit: audit.or(chosen.audit),
                legal_hold: legal_hold.unwrap_or(chosen.legal_hold),
            };
            if preview {
                let choices = choose(&store.retention_choices().await?);
                return count(
                    "Would delete",
                    &store
                        .preview_purge(settings.default_retention(), &choices, &BTreeMap::new())
                        .await?,
                );
            }
            store
                .choose_retention(actor, |chosen| Ok(choose(chosen)))
                .await?;
        }
        Command::Hold { job, lift } => {
            store.hold(actor, &job.into(), !lift).await?;
            return say(if lift { "lifted" } else { "held" });
        }
        Command::Sweep => {
            return count(
                "Deleted",
                &store
                    .purge_expired(actor, settings.default_retention())
                    .await?,
            );
        }
    }
    say(format_args!(
        "{:#}",
        serde_json::json!(store.retention(settings.default_retention()).await?)
    ))
}

/// Prints how much was, or would be, deleted.
pub fn count(verb: &str, expired: &Expired) -> Result<()> {
    say(format_args!(
        "{verb} {} raw alerts, {} verdicts and {} audit entries.",
        expired.raw_alerts, expired.verdicts, expired.audit_entries
    ))
}
