//! `user`

use anyhow::{Context, Result};

use super::say;
use crate::audit::Actor;
use crate::auth::{Role, password};
use crate::settings::Settings;
use crate::store::{Store, User, UserChange};
use crate::support::name::Name;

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

pub async fn run(command: Command, settings: Settings) -> Result<()> {
    let (store, actor) = (Store::open(&settings).await?, &Actor::CommandLine);
    let invite = async |name: Name| {
        say(store
            .invite(actor, name.as_str())
            .await?
            .link(&settings.base_url()))
    };
    match command {
        Command::Add { name, role } => {
            store.add_user(actor, &name, role).await?;
            invite(name).await
        }
        Command::Invite { name } => invite(name).await,
        Command::Password { name } => {
            let line = std::io::stdin()
                .lines()
                .next()
                .context("give the password on standard input")??;
            store
                .set_password(actor, name.as_str(), password::hash(line.into()).await?)
                .await?;
            say("set")
        }
        Command::List => store.users().await?.iter().try_for_each(show),
        Command::Set {
            name,
            role,
            disabled,
        } => show(
            &store
                .change_user(actor, name.as_str(), UserChange { role, disabled })
                .await?,
        ),
        Command::Remove { name } => {
            store.remove_user(actor, name.as_str()).await?;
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
