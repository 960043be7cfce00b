//! Signing in, by password, one-time link or single sign-on, and signing out.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use secrecy::SecretString;

use super::sso::SsoIdentity;
use super::throttle::Throttle;
use super::users::{create_account, replace_password, shut_out};
use crate::audit::{Actor, AuditRecord, Event, SignInMethod};
use crate::auth::password;
use crate::domain::{Role, Token, User};
use crate::keys::Identity;
use crate::store::{Account, Change, Store};
use crate::support::error::UserError;
use crate::support::name::Name;

const LINK_IS_SPENT: UserError =
    UserError::Unproven("this link has been used or has expired; ask an admin for a new one");

/// Where a sign-in comes from, and how long its session is to last.
pub struct Visit {
    pub source: Option<IpAddr>,
    pub lifetime: Duration,
}

/// The user behind a session, unless it has ended or they have been disabled.
pub async fn session_user(store: &Store, session: &Token) -> Result<Option<User>> {
    match store.session_account(session).await? {
        Some(account) if !account.disabled => Ok(Some(account.into())),
        _ => Ok(None),
    }
}

/// Checks a name and password, and returns a new session.
pub async fn with_password(
    store: &Store,
    name: &str,
    password: SecretString,
    visit: &Visit,
) -> Result<Token> {
    let hash = store
        .account(name)
        .await?
        .and_then(|account| account.password_hash);
    let throttle = Throttle::new(&store.identity, name, hash.as_deref(), visit.source);
    throttle.charge(store).await?;
    let matches = password::matches(password, hash.clone()).await?;

    let change = store.change().await?;
    match change.account(name).await? {
        // The hash is compared again, since it may have been changed while it was being checked.
        Some(account) if matches && !account.disabled && account.password_hash == hash => {
            throttle.forgive(&change).await?;
            open_session(change, account, SignInMethod::Password, visit, Vec::new()).await
        }
        account => {
            // An unknown name is not recorded: it is often a password typed in the wrong field.
            let name = account.as_ref().map_or("unknown", |account| &account.name);
            record_refusal(change, name, SignInMethod::Password, visit).await?;
            bail!(UserError::Unproven("the name or password is wrong"))
        }
    }
}

/// Sets the invited user's password, or makes the first admin under `name`, and returns a new
/// session.
pub async fn with_invitation(
    store: &Store,
    link: &Token,
    name: &Name,
    password: SecretString,
    visit: &Visit,
) -> Result<Token> {
    // A first look spares the cost of a hash for a link that is no good.
    ensure!(store.has_invitation(link).await?, LINK_IS_SPENT);
    let password = password::hash(password).await?;

    let change = store.change().await?;
    let invitation = change.invitation(link).await?.ok_or(LINK_IS_SPENT)?;
    let mut records = Vec::new();
    let account = if let Some(invited) = invitation.user_id {
        match change.account(name.as_str()).await? {
            Some(account) if account.id == invited && !account.disabled => account,
            _ => bail!(UserError::invalid("this link is for another name")),
        }
    } else {
        let admin = create_account(&change, name, Role::Admin).await?;
        records.push(Event::UserAdded { role: admin.role }.about(&admin.name));
        admin
    };
    let account = replace_password(&change, account, password).await?;
    records.push(Event::PasswordSet.about(&account.name));
    open_session(change, account, SignInMethod::Invitation, visit, records).await
}

/// Returns a new session for someone whom the identity provider has vouched for.
///
/// They are known by the provider's id alone, and so never become a local user of the same name.
pub async fn with_sso(store: &Store, person: SsoIdentity, visit: &Visit) -> Result<Token> {
    let change = store.change().await?;
    let mut known = None;
    if let Some(unchecked) = change.unchecked_sso_account(&person.subject).await? {
        let damaged = UserError::Unproven("your account is damaged; ask an admin to remove it");
        known = Some(change.genuine_account(unchecked).ok_or(damaged)?);
    }
    let is_disabled = known.as_ref().is_some_and(|account| account.disabled);
    let role = match person.role {
        Some(role) if !is_disabled => role,
        _ => {
            let mut name = person.name.as_str();
            if let Some(account) = &known {
                shut_out(&change, account).await?;
                name = &account.name;
            }
            record_refusal(change, name, SignInMethod::Sso, visit).await?;
            bail!(UserError::Unproven(
                "your account has no role here; ask an admin"
            ));
        }
    };

    let mut records = Vec::new();
    let account = if let Some(mut account) = known {
        if account.role != role {
            account.role = role;
            records.push(
                Event::UserChanged {
                    role,
                    disabled: false,
                }
                .about(&account.name),
            );
        }
        account
    } else {
        let name = free_name(&change, &store.identity, &person).await?;
        let mut account = create_account(&change, &name, role).await?;
        account.sso_subject = Some(person.subject);
        records.push(Event::UserAdded { role }.about(&account.name));
        account
    };
    open_session(change, account, SignInMethod::Sso, visit, records).await
}

/// Ends one session.
pub async fn sign_out(store: &Store, name: &Name, session: &Token) -> Result<()> {
    let change = store.change().await?;
    change.end_session(session).await?;
    change
        .commit(
            &Actor::User(name.clone()),
            [Event::SignedOut.about(name.as_str())],
        )
        .await
}

/// The name that the provider gave, with a prefix if another user has it.
async fn free_name(change: &Change<'_>, identity: &Identity, person: &SsoIdentity) -> Result<Name> {
    if change.account(person.name.as_str()).await?.is_none() {
        return Ok(person.name.clone());
    }
    let mark = identity.fingerprint("a user", &[person.subject.as_bytes()]);
    Ok(Name::like(format!("sso-{}-{}", &mark[..6], person.name)))
}

/// Saves the account, starts its session, and commits both with `records` and the sign-in's own
/// entry.
async fn open_session(
    change: Change<'_>,
    account: Account,
    method: SignInMethod,
    visit: &Visit,
    mut records: Vec<AuditRecord>,
) -> Result<Token> {
    let name = Name::like(&account.name);
    let session = change.start_session(account, visit.lifetime).await?;
    records.push(
        Event::SignedIn {
            method,
            source: visit.source,
        }
        .about(name.as_str()),
    );
    change.commit(&Actor::User(name), records).await?;
    Ok(session)
}

async fn record_refusal(
    change: Change<'_>,
    name: &str,
    method: SignInMethod,
    visit: &Visit,
) -> Result<()> {
    let event = Event::SignInRefused {
        method,
        source: visit.source,
    };
    change.commit(&Actor::Stranger, [event.about(name)]).await
}
