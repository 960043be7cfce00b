//! Who may use the console and the API: users, API tokens and their roles.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::support::name::Name;

/// What a user or an API token may do. Each role includes those before it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    clap::ValueEnum,
    sea_orm::DeriveActiveEnum,
    sea_orm::EnumIter,
    serde::Deserialize,
    serde::Serialize,
    utoipa::ToSchema,
)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads verdicts, settings and the audit trail
    Viewer,
    /// Also works the queue, submits, replays and overrules, and may see a raw alert
    Analyst,
    /// Also changes settings, users and tokens
    Admin,
}

impl std::fmt::Display for Role {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(&sea_orm::ActiveEnum::to_value(self))
    }
}

/// Someone who can sign in to the console.
#[derive(Serialize, ToSchema)]
pub struct User {
    pub name: Name,
    pub role: Role,
    pub disabled: bool,
    /// Signs in at the identity provider, which also sets the role.
    pub sso: bool,
    pub has_password: bool,
    pub signed_in_at: Option<DateTime<Utc>>,
}

impl User {
    /// How the user signs in, or why they cannot, in a word or two.
    pub fn standing(&self) -> &'static str {
        if self.disabled {
            "disabled"
        } else if self.sso {
            "single sign-on"
        } else if self.has_password {
            "password"
        } else {
            "invited"
        }
    }
}

/// What to change about a user. A value that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    pub role: Option<Role>,
    pub disabled: Option<bool>,
}

/// An API token, without its secret.
#[derive(Serialize, utoipa::ToSchema)]
pub struct ApiToken {
    pub name: Name,
    pub role: Role,
    pub created_at: DateTime<Utc>,
    /// When it stops working, if it ever does.
    pub expires_at: Option<DateTime<Utc>>,
}

impl ApiToken {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= Utc::now())
    }
}
