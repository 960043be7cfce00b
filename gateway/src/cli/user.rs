//! `user`: adds and changes the console's users.

use anyhow::{Context, Result};

use super::output::say;
use crate::audit::Actor;
use crate::auth::{password, users};
use crate::domain::{Role, User, UserChange};
use crate::settings::Settings;
use crate::store::Store;
use crate::support::name::Name;

/// The subcommands of `user`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a user, and print the one-time link by which they set their password
    Add {
        /// The user's name
        name: Name,
        /// What it may do
        #[arg(long)]
        role: Role,
    },
    /// Print a new one-time link, for a user who has lost their password
    Invite {
        /// The user's name
        name: Name,
    },
    /// Set a user's password from the first line of standard input, and end their sessions
    Password {
        /// The user's name
        name: Name,
    },
    /// List the users
    List,
    /// Change a user's role, or disable them
    #[command(arg_required_else_help = true)]
    Set {
        // Single sign-on can give a name that is no valid `Name`, such as `_lise`.
        /// The user's name
        name: String,
        /// What it may do
        #[arg(long)]
        role: Option<Role>,
        /// A disabled user is signed out, and cannot sign in
        #[arg(long, value_name = "true|false")]
        disabled: Option<bool>,
    },
    /// Remove a user. The audit trail keeps their name
    Remove {
        /// The user's name
        name: String,
    },
}

/// Runs `user`.
pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let store = Store::open(&settings.store_location()).await?;
    let actor = &Actor::CommandLine;
    let invite = async |name: Name| {
        let token = users::invite(&store, actor, name.as_str()).await?;
        say(token.link(&settings.base_url()))
    };
    match command {
        Command::Add { name, role } => {
            users::add(&store, actor, &name, role).await?;
            invite(name).await
        }
        Command::Invite { name } => invite(name).await,
        Command::Password { name } => {
            let line = std::io::stdin()
                .lines()
                .next()
                .context("give the password on standard input")??;
            users::set_password(
                &store,
                actor,
                name.as_str(),
                password::hash(line.into()).await?,
            )
            .await?;
            say("set")
        }
        Command::List => store.users().await?.iter().try_for_each(show),
        Command::Set {
            name,
            role,
            disabled,
        } => {
            show(&users::change(&store, actor, name.as_str(), UserChange { role, disabled }).await?)
        }
        Command::Remove { name } => {
            users::remove(&store, actor, name.as_str()).await?;
            say("removed")
        }
    }
}

fn show(user: &User) -> Result<()> {
    say(format_args!(
        "{:30}  {:8}  {}",
        user.name,
        user.role,
        user.standing()
    ))
}
