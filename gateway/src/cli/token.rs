//! `token`: creates and revokes API tokens.

use anyhow::Result;

use super::output::say;
use crate::audit::Actor;
use crate::domain::Role;
use crate::settings::Settings;
use crate::store::Store;
use crate::support::name::Name;
use crate::support::values::Span;

/// The subcommands of `token`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a bearer token for the API. It is shown only this once
    Create {
        /// The token's name
        name: Name,
        /// What it may do
        #[arg(long)]
        role: Role,
        /// Make it stop working after this long, such as 90d [default: never]
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Span>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the tokens, by name
    List,
    /// Make a token stop working
    Revoke {
        /// The token's name
        name: Name,
    },
}

/// Runs `token`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let store = Store::open(&settings.store_location()).await?;
    match command {
        Command::Create {
            name,
            role,
            expires_in,
            json,
        } => {
            let token = store
                .create_token(&Actor::CommandLine, &name, role, expires_in)
                .await?;
            if json {
                say(serde_json::json!({"token": token.expose()}))
            } else {
                say(token.expose())
            }
        }
        Command::List => store.tokens().await?.iter().try_for_each(|token| {
            let expiry = match token.expires_at {
                Some(at) if token.has_expired() => format!("  expired {}", at.date_naive()),
                Some(at) => format!("  expires {}", at.date_naive()),
                None => String::new(),
            };
            say(format_args!(
                "{:30}  {:8}  created {}{expiry}",
                token.name,
                token.role,
                token.created_at.date_naive()
            ))
        }),
        Command::Revoke { name } => {
            store
                .revoke_token(&Actor::CommandLine, name.as_str())
                .await?;
            say("revoked")
        }
    }
}
