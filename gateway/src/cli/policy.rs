//! `policy`: shows and changes the policy.

use anyhow::Result;

use super::output::say;
use crate::audit::Actor;
use crate::domain::PolicyChoices;
use crate::settings::Settings;
use crate::store::Store;
use crate::support::name::Name;

/// The subcommands of `policy`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the policy in force
    Show,
    /// Change the policy of every worker
    #[command(arg_required_else_help = true)]
    Set {
        /// The score, from 1 to 100, that some class must reach before an alert can be cleared
        #[arg(long)]
        threshold: Option<u8>,
        /// The classes never to replay; with none, all are allowed
        #[arg(long, value_name = "CLASS", num_args = 0..)]
        forbid: Option<Vec<Name>>,
    },
}

/// Runs `policy`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let store = Store::open(&settings.store_location()).await?;
    if let Command::Set { threshold, forbid } = command {
        let choose = |chosen: &PolicyChoices| {
            let forbidden_classes = forbid.or_else(|| chosen.forbidden_classes.clone());
            Ok(PolicyChoices {
                threshold: threshold.or(chosen.threshold),
                forbidden_classes,
            })
        };
        store.choose_policy(&Actor::CommandLine, choose).await?;
    }
    say(format_args!(
        "{:#}",
        serde_json::json!(store.policy_choices().await?.over(settings.policy))
    ))
}
