//! Signing in and out. Sessions and throttles are rows, so every gateway sees the same ones.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use ipnet::IpNet;
use sea_orm::sea_query::{Expr, ExprTrait, OnConflict};
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use secrecy::SecretString;

use super::audit::Change;
use super::entities::{invitation, session, throttle, user};
use super::proofs::Grant;
use super::{Store, User, after, by_id, now, users};
use crate::audit::{Actor, Event, Record, SignInMethod};
use crate::auth::sso::Vouched;
use crate::auth::{Role, Token, password};
use crate::support::error::UserError;
use crate::support::name::Name;

/// How long wrong passwords are remembered after the last that was tried.
const THROTTLE_LASTS: Duration = Duration::from_mins(15);

/// Where a sign-in comes from, and how long its session is to last.
pub struct Visit {
    pub source: Option<IpAddr>,
    pub lifetime: Duration,
}

impl Store {
    pub async fn session_user(&self, token: &Token) -> Result<Option<User>> {
        let live = session::Entity::find_by_id(token.digest())
            .filter(session::Column::ExpiresAt.gt(now()));
        let session = live
            .one(&self.reader)
            .await?
            .and_then(|session| session.if_genuine(&self.identity));
        let Some(session) = session else {
            return Ok(None);
        };
        let user = user::Entity::find_by_id(session.user_id)
            .one(&self.reader)
            .await?;
        Ok(user
            .and_then(|user| user.if_genuine(&self.identity))
            .filter(|user| !user.disabled)
            .map(User::from))
    }

    pub async fn sign_in(
        &self,
        name: &str,
        password: SecretString,
        visit: &Visit,
    ) -> Result<Token> {
        let hash = users::named(&self.reader, &self.identity, name)
            .await?
            .and_then(|user| user.password_hash);
        let throttles = self.throttles(name, hash.as_deref(), visit.source);
        self.count_attempt(&throttles).await?;
        let matches = password::matches(password, hash.clone()).await?;

        let change = self.change().await?;
        match users::named(&*change, &self.identity, name).await? {
            // The password may have been changed while it was being checked.
            Some(user) if matches && !user.disabled && user.password_hash == hash => {
                // The address is forgiven only this try, or one good account would let it guess at all the others.
                let [(pair, _), (address, _), (name, _)] = throttles;
                throttle::Entity::delete_many()
                    .filter(throttle::Column::Id.is_in([pair, name]))
                    .exec(&*change)
                    .await?;
                throttle::Entity::update_many()
                    .col_expr(
                        throttle::Column::Attempts,
                        Expr::col(throttle::Column::Attempts).sub(1),
                    )
                    .filter(throttle::Column::Id.eq(address))
                    .exec(&*change)
                    .await?;
                open_session(change, user, SignInMethod::Password, visit, Vec::new()).await
            }
            // An unknown name is not recorded: it is often a password typed in the wrong field.
            user => {
                refuse(
                    change,
                    user.map(|user| user.name),
                    SignInMethod::Password,
                    visit,
                    "the name or password is wrong",
                )
                .await
            }
        }
    }

    /// Sets the invited user's password, or makes the first admin under `name`, and signs them in.
    pub async fn accept_invitation(
        &self,
        token: &Token,
        name: &Name,
        password: SecretString,
        visit: &Visit,
    ) -> Result<Token> {
        let live = || {
            invitation::Entity::find_by_id(token.digest())
                .filter(invitation::Column::ExpiresAt.gt(now()))
        };
        let spent = || {
            UserError::Unproven(
                "this link has been used or has expired; ask an admin for a new one",
            )
        };
        ensure!(live().one(&self.reader).await?.is_some(), spent());
        let password = password::hash(password).await?;

        let change = self.change().await?;
        let invitation = live()
            .one(&*change)
            .await?
            .and_then(|invitation| invitation.if_genuine(&self.identity));
        let (user, mut records) = match invitation.ok_or_else(spent)?.user_id {
            Some(id) => {
                let user = users::named(&*change, &self.identity, name.as_str())
                    .await?
                    .filter(|user| user.id == id && !user.disabled);
                (
                    user.ok_or_else(|| UserError::invalid("this link is for another name"))?,
                    Vec::new(),
                )
            }
            None => {
                let user = users::insert(&change, name, Role::Admin).await?;
                let added = Event::UserAdded { role: user.role }.about(&user.name);
                (user, vec![added])
            }
        };
        let user = users::replace_password(&change, user, password).await?;
        records.push(Event::PasswordSet.about(&user.name));
        open_session(change, user, SignInMethod::Invitation, visit, records).await
    }

    /// Someone is known by the provider's id alone, and so never becomes a local user of the same name.
    pub async fn sign_in_vouched(
        &self,
        Vouched {
            subject,
            name,
            role,
        }: Vouched,
        visit: &Visit,
    ) -> Result<Token> {
        let change = self.change().await?;
        let known = user::Entity::find()
            .filter(user::Column::SsoSubject.eq(&subject))
            .one(&*change)
            .await?;
        let altered = UserError::Unproven("your account is damaged; ask an admin to remove it");
        let known = known
            .map(|user| user.if_genuine(&self.identity).ok_or(altered))
            .transpose()?;
        let Some(role) = role.filter(|_| !known.as_ref().is_some_and(|user| user.disabled)) else {
            if let Some(user) = &known {
                users::shut_out(&change, user).await?;
            }
            let name = known.map_or_else(|| name.to_string(), |user| user.name);
            return refuse(
                change,
                Some(name),
                SignInMethod::Sso,
                visit,
                "your account has no role here; ask an admin",
            )
            .await;
        };
        let (user, event) = match known {
            Some(user) => {
                let event = (user.role != role).then_some(Event::UserChanged {
                    role,
                    disabled: false,
                });
                (user::Model { role, ..user }, event)
            }
            None => {
                let is_taken = users::named(&*change, &self.identity, name.as_str())
                    .await?
                    .is_some();
                let mark = self.identity.fingerprint("a user", &[subject.as_bytes()]);
                let name = if is_taken {
                    Name::like(&format!("sso-{}-{name}", &mark[..6]))
                } else {
                    name
                };
                let user = users::insert(&change, &name, role).await?;
                (
                    user::Model {
                        sso_subject: Some(subject),
                        ..user
                    },
                    Some(Event::UserAdded { role }),
                )
            }
        };
        let records = Vec::from_iter(event.map(|event| event.about(&user.name)));
        open_session(change, user, SignInMethod::Sso, visit, records).await
    }

    pub async fn sign_out(&self, name: &Name, token: &Token) -> Result<()> {
        let change = self.change().await?;
        session::Entity::delete_by_id(token.digest())
            .exec(&*change)
            .await?;
        change
            .commit(
                &Actor::User(name.clone()),
                [Event::SignedOut.about(name.as_str())],
            )
            .await
    }

    /// The counters that a try is charged to, each with its limit. The name's own is high, so that locking someone out
    /// takes many addresses. A name's counters belong to its password, so a new one starts them afresh.
    fn throttles(
        &self,
        name: &str,
        hash: Option<&str>,
        source: Option<IpAddr>,
    ) -> [(String, i32); 3] {
        // One IPv6 host has a whole /64.
        let network =
            |address: IpAddr| IpNet::new(address, if address.is_ipv4() { 32 } else { 64 }).ok();
        let address = source
            .and_then(|source| network(source.to_canonical()))
            .map(|net| net.trunc().to_string());
        let name = format!(
            "{} {}",
            Name::like(name).as_str().to_lowercase(),
            hash.unwrap_or_default()
        );
        let address = address.unwrap_or_default();
        [
            (vec![&name, &address], "a try", 5),
            (vec![&address], "an address", 30),
            (vec![&name], "a name", 100),
        ]
        .map(|(parts, purpose, limit)| {
            (
                self.identity.fingerprint(
                    purpose,
                    &Vec::from_iter(parts.iter().map(|part| part.as_bytes())),
                ),
                limit,
            )
        })
    }

    /// A try is counted before it is checked, so that many at once get no more than their share.
    async fn count_attempt(&self, throttles: &[(String, i32); 3]) -> Result<()> {
        use throttle::{Column, Entity, Model};
        let live = || {
            Entity::find()
                .filter(Column::Id.is_in(throttles.iter().map(|(id, _)| id)))
                .filter(Column::ExpiresAt.gt(now()))
        };
        let raised = |counted: Vec<Model>| {
            let counted = by_id(counted, |row| &row.id);
            let raise = |(id, limit): &(String, i32)| match counted.get(id) {
                Some(row) if row.attempts >= *limit => Err(UserError::Throttled(
                    Duration::from_millis(row.expires_at.abs_diff(now())),
                )),
                row => {
                    let attempts = row.map_or(0, |row| row.attempts) + 1;
                    Ok(Model {
                        id: id.clone(),
                        attempts,
                        expires_at: after(THROTTLE_LASTS),
                    }
                    .into_active_model())
                }
            };
            throttles.iter().map(raise).collect::<Result<Vec<_>, _>>()
        };
        // One who is throttled already takes no lock.
        raised(live().all(&self.reader).await?)?;
        let change = self.change().await?;
        let update = OnConflict::column(Column::Id)
            .update_columns([Column::Attempts, Column::ExpiresAt])
            .to_owned();
        Entity::insert_many(raised(live().all(&*change).await?)?)
            .on_conflict(update)
            .exec_without_returning(&*change)
            .await?;
        change.commit(&Actor::Stranger, []).await
    }
}

async fn open_session(
    change: Change<'_>,
    user: user::Model,
    method: SignInMethod,
    visit: &Visit,
    mut records: Vec<Record>,
) -> Result<Token> {
    let user = users::save(
        &change,
        user::Model {
            signed_in_at: Some(now()),
            ..user
        },
    )
    .await?;
    let token = Token::generate();
    let session = session::Model {
        id: token.digest(),
        user_id: user.id,
        expires_at: after(visit.lifetime),
        proof: String::new(),
    }
    .proved(change.identity);
    session::Entity::insert(session.into_active_model())
        .exec_without_returning(&*change)
        .await?;
    records.push(
        Event::SignedIn {
            method,
            source: visit.source,
        }
        .about(&user.name),
    );
    change
        .commit(&Actor::User(Name::like(&user.name)), records)
        .await?;
    Ok(token)
}

async fn refuse(
    change: Change<'_>,
    name: Option<String>,
    method: SignInMethod,
    visit: &Visit,
    reason: &'static str,
) -> Result<Token> {
    let refused = Event::SignInRefused {
        method,
        source: visit.source,
    }
    .about(name.as_deref().unwrap_or("unknown"));
    change.commit(&Actor::Stranger, [refused]).await?;
    Err(UserError::Unproven(reason).into())
}
