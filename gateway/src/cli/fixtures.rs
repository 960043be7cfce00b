//! `fixtures`: lists the attack classes and their interpreters.

use anyhow::Result;
use sentinelsandbox_engine::InterpreterName;
use sentinelsandbox_protocol::classes::contracts;
use serde_json::json;

use super::backend::BackendFlag;
use super::output::say;
use crate::judging::start_engine;
use crate::settings::Settings;

/// The subcommands of `fixtures`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// List each class with its version, its contexts, and the interpreters that this backend has
    /// for it
    List {
        #[command(flatten)]
        backend: BackendFlag,
        /// Print each class's whole contract as a JSON line
        #[arg(long)]
        json: bool,
    },
}

/// Runs `fixtures`.
pub async fn run(Command::List { backend, json }: Command, settings: Settings) -> Result<()> {
    let engine = start_engine(&backend.apply(settings), &[]).await?;
    engine.stop().await;
    let is_at_hand = |interpreter: &InterpreterName| {
        !interpreter.is_installed() || engine.isolation().installed_names.contains(interpreter)
    };
    let titles = |interpreters: &[InterpreterName]| {
        interpreters
            .iter()
            .map(|interpreter| interpreter.title())
            .collect::<Vec<_>>()
            .join(", ")
    };
    for contract in contracts() {
        let (at_hand, lacking): (Vec<_>, Vec<_>) =
            contract.interpreters.iter().cloned().partition(is_at_hand);
        if json {
            let mut view = json!(contract);
            view["at_hand"] = json!(at_hand);
            say(view)?;
            continue;
        }
        say(format_args!(
            "{} (version {}): {}",
            contract.class, contract.version, contract.title
        ))?;
        if !at_hand.is_empty() {
            say(format_args!("  runs on   {}", titles(&at_hand)))?;
        }
        if !lacking.is_empty() {
            say(format_args!(
                "  lacks     {} (`images build --full`, with the docker backend)",
                titles(&lacking)
            ))?;
        }
        say(format_args!("  contexts  {}", contract.contexts.join(", ")))?;
    }
    Ok(())
}
