//! Mirrors, policy, retention, access and the audit trail.

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_engine::files::Source;
use sentinelsandbox_engine::{Mirror, Policy, contracts};

use super::frame::Frame;
use super::page::render;
use super::show::Show;
use crate::audit::{AuditEntry, AuditFilter};
use crate::domain::{ApiToken, Retention, Role, StoredMirror, User};
use crate::http::access::{Admin, Viewer};
use crate::http::problem::HttpResult;
use crate::http::query::Filter;
use crate::http::state::State;
use crate::judging::data_folder;

const ROLES: [Role; 3] = [Role::Viewer, Role::Analyst, Role::Admin];

#[derive(Template)]
#[template(path = "mirrors.html")]
struct Mirrors {
    frame: Frame,
    mirrors: Vec<StoredMirror>,
    /// The versions of those in this machine's data folder.
    in_files: Vec<String>,
}

/// The page of mirrors.
pub async fn mirrors(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    let local = data_folder::policy_with_mirrors(&app.settings, &[]).unwrap_or_default();
    let in_files = local.mirrors.iter().map(Mirror::version).collect();
    render(&Mirrors {
        frame: Frame::new(&caller, &request),
        mirrors: app.store.mirrors().await?,
        in_files,
    })
}

#[derive(Template)]
#[template(path = "policy.html")]
struct PolicyPage {
    frame: Frame,
    policy: Policy,
    rules: Vec<Source>,
    /// Each class, its title, and whether it is forbidden.
    classes: Vec<(&'static str, &'static str, bool)>,
}

/// The page of the policy and the approved rules.
pub async fn policy(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    let policy = app
        .store
        .policy_choices()
        .await?
        .over(app.settings.policy.clone());
    let classes = contracts().iter().map(|class| {
        (
            class.class.as_str(),
            class.title.as_str(),
            policy.forbidden_classes.contains(&class.class),
        )
    });
    render(&PolicyPage {
        frame: Frame::new(&caller, &request),
        classes: classes.collect(),
        policy,
        rules: app.store.approved_rules().await?,
    })
}

#[derive(Template)]
#[template(path = "retention.html")]
struct RetentionPage {
    frame: Frame,
    retention: Retention,
}

/// The page of retention.
pub async fn retention(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    render(&RetentionPage {
        frame: Frame::new(&caller, &request),
        retention: app
            .store
            .retention(app.settings.default_retention())
            .await?,
    })
}

#[derive(Template)]
#[template(path = "access.html")]
struct Access {
    frame: Frame,
    users: Vec<User>,
    tokens: Vec<ApiToken>,
}

/// The page of users and API tokens.
pub async fn access(caller: Admin, request: HttpRequest, app: State) -> HttpResult {
    render(&Access {
        frame: Frame::new(&caller, &request),
        users: app.store.users().await?,
        tokens: app.store.tokens().await?,
    })
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Audit {
    frame: Frame,
    entries: Vec<AuditEntry>,
    next: Option<i64>,
}

impl Audit {
    fn is_about_a_job(&self, entry: &AuditEntry) -> bool {
        uuid::Uuid::try_parse(&entry.subject).is_ok()
            && entry.action != "alerts_submitted"
            && !entry.action.starts_with("suppression")
    }
}

/// One page of the audit trail.
pub async fn audit(
    caller: Viewer,
    request: HttpRequest,
    filter: Filter<AuditFilter>,
    app: State,
) -> HttpResult {
    let (entries, next) = app.store.audit_page(&filter.0).await?;
    render(&Audit {
        frame: Frame::new(&caller, &request),
        entries,
        next,
    })
}
