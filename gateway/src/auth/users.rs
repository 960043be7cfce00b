//! What an admin can do to users' accounts.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::password::Hashed;
use crate::audit::{Actor, Event};
use crate::domain::{Role, Token, User, UserChange};
use crate::store::{Account, Change, Store};
use crate::support::error::UserError;
use crate::support::name::Name;

const INVITATION_LASTS: Duration = Duration::from_hours(24);
const NO_SUCH_USER: UserError = UserError::Missing("user; see the list of users");

/// Adds a user, who cannot sign in until they have a password.
pub async fn add(store: &Store, actor: &Actor, name: &Name, role: Role) -> Result<()> {
    let change = store.change().await?;
    let account = create_account(&change, name, role).await?;
    change
        .commit(actor, [Event::UserAdded { role }.about(&account.name)])
        .await
}

/// Changes another user's role, or disables or enables them.
pub async fn change(store: &Store, actor: &Actor, name: &str, wanted: UserChange) -> Result<User> {
    let change = store.change().await?;
    let mut account = change.account(name).await?.ok_or(NO_SUCH_USER)?;
    refuse_own_account(actor, &account)?;
    let role = wanted.role.unwrap_or(account.role);
    let disabled = wanted.disabled.unwrap_or(account.disabled);
    ensure!(
        account.sso_subject.is_none() || role == account.role,
        UserError::conflict("this user's role comes from the identity provider; change it there")
    );
    account.role = role;
    account.disabled = disabled;
    let account = change.save_account(account).await?;
    if disabled {
        shut_out(&change, &account).await?;
    }
    change
        .commit(
            actor,
            [Event::UserChanged { role, disabled }.about(&account.name)],
        )
        .await?;
    Ok(account.into())
}

/// Removes another user, even one whose row has been tampered with.
pub async fn remove(store: &Store, actor: &Actor, name: &str) -> Result<()> {
    let change = store.change().await?;
    let account = change.unchecked_account(name).await?.ok_or(NO_SUCH_USER)?;
    refuse_own_account(actor, &account)?;
    shut_out(&change, &account).await?;
    change.delete_account(&account.id).await?;
    change
        .commit(actor, [Event::UserRemoved.about(&account.name)])
        .await
}

/// Sets a user's password, and ends their sessions and links.
pub async fn set_password(
    store: &Store,
    actor: &Actor,
    name: &str,
    password: Hashed,
) -> Result<()> {
    let change = store.change().await?;
    let account = local_account(&change, name).await?;
    let account = replace_password(&change, account, password).await?;
    change
        .commit(actor, [Event::PasswordSet.about(&account.name)])
        .await
}

/// Makes a link by which a user sets their password. It replaces any earlier one.
pub async fn invite(store: &Store, actor: &Actor, name: &str) -> Result<Token> {
    let change = store.change().await?;
    let account = local_account(&change, name).await?;
    ensure!(
        !account.disabled,
        UserError::conflict("this user is disabled; enable them first")
    );
    change.delete_invitations_of(&account.id).await?;
    let token = change
        .insert_invitation(Some(account.id), INVITATION_LASTS)
        .await?;
    change
        .commit(actor, [Event::UserInvited.about(&account.name)])
        .await?;
    Ok(token)
}

/// Makes a link for the first admin, unless there is a user already.
pub async fn invite_first_admin(store: &Store) -> Result<Option<Token>> {
    let change = store.change().await?;
    if change.has_accounts().await? {
        return Ok(None);
    }
    let token = change.insert_invitation(None, INVITATION_LASTS).await?;
    change
        .commit(&Actor::Gateway, [Event::UserInvited.about("first-admin")])
        .await?;
    Ok(Some(token))
}

/// Adds an account under a name that is free. From then on, no link makes a first admin.
pub(super) async fn create_account(
    change: &Change<'_>,
    name: &Name,
    role: Role,
) -> Result<Account> {
    let namesake = change.unchecked_account(name.as_str()).await?;
    ensure!(
        namesake.is_none(),
        UserError::conflict("there is a user of that name already")
    );
    change.delete_first_admin_invitations().await?;
    change.insert_account(name, role).await
}

/// Gives an account a new password, and ends the sessions and links from before it.
pub(super) async fn replace_password(
    change: &Change<'_>,
    mut account: Account,
    password: Hashed,
) -> Result<Account> {
    shut_out(change, &account).await?;
    account.password_hash = Some(password.0);
    change.save_account(account).await
}

/// Ends a user's sessions and links.
pub(super) async fn shut_out(change: &Change<'_>, account: &Account) -> Result<()> {
    change.end_sessions_of(&account.id).await?;
    change.delete_invitations_of(&account.id).await
}

/// Stops an admin from changing their own account, so that the last one cannot lock everyone out.
fn refuse_own_account(actor: &Actor, account: &Account) -> Result<()> {
    ensure!(
        *actor != Actor::User(Name::like(&account.name)),
        UserError::conflict("ask another admin to change your own account")
    );
    Ok(())
}

/// The account of a user who signs in with a password.
async fn local_account(change: &Change<'_>, name: &str) -> Result<Account> {
    let account = change.account(name).await?.ok_or(NO_SUCH_USER)?;
    ensure!(
        account.sso_subject.is_none(),
        UserError::conflict("this user signs in at the identity provider, and has no password")
    );
    Ok(account)
}
