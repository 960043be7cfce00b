//! Mirrors, policy, retention, access and the audit trail.

use actix_web::HttpRequest;
use askama::Template;
use sentinelsandbox_engine::files::Source;
use sentinelsandbox_engine::{Policy, contracts};

use super::show::Show;
use super::{Frame, render};
use crate::audit::Entry;
use crate::auth::Role;
use crate::http::access::{Admin, Viewer};
use crate::http::input::Filter;
use crate::http::{Answer, State};
use crate::store::{ApiToken, AuditFilter, Retention, StoredMirror, User};

const ROLES: [Role; 3] = [Role::Viewer, Role::Analyst, Role::Admin];

#[derive(Template)]
#[template(path = "mirrors.html")]
struct Mirrors {
    frame: Frame,
    mirrors: Vec<StoredMirror>,
    /// The versions of those in this machine's data folder.
    in_files: Vec<String>,
}

pub async fn mirrors(caller: Viewer, request: HttpRequest, gateway: State) -> Answer {
    let in_files = gateway
        .settings
        .policy_with_mirrors(&[])
        .unwrap_or_default()
        .mirrors
        .iter()
        .map(|mirror| mirror.version())
        .collect();
    render(&Mirrors {
        frame: Frame::new(&caller, &request),
        mirrors: gateway.store.mirrors().await?,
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

pub async fn policy(caller: Viewer, request: HttpRequest, gateway: State) -> Answer {
    let policy = gateway
        .store
        .policy_choices()
        .await?
        .over(gateway.settings.policy.clone());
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
        rules: gateway.store.approved_rules().await?,
    })
}

#[derive(Template)]
#[template(path = "retention.html")]
struct RetentionPage {
    frame: Frame,
    retention: Retention,
}

pub async fn retention(caller: Viewer, request: HttpRequest, gateway: State) -> Answer {
    render(&RetentionPage {
        frame: Frame::new(&caller, &request),
        retention: gateway.store.retention(&gateway.settings).await?,
    })
}

#[derive(Template)]
#[template(path = "access.html")]
struct Access {
    frame: Frame,
    users: Vec<User>,
    tokens: Vec<ApiToken>,
}

pub async fn access(caller: Admin, request: HttpRequest, gateway: State) -> Answer {
    render(&Access {
        frame: Frame::new(&caller, &request),
        users: gateway.store.users().await?,
        tokens: gateway.store.tokens().await?,
    })
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Audit {
    frame: Frame,
    entries: Vec<Entry>,
    next: Option<i64>,
}

impl Audit {
    fn is_about_a_job(&self, entry: &Entry) -> bool {
        uuid::Uuid::try_parse(&entry.subject).is_ok() && entry.action != "alerts_submitted"
    }
}

pub async fn audit(
    caller: Viewer,
    request: HttpRequest,
    filter: Filter<AuditFilter>,
    gateway: State,
) -> Answer {
    let (entries, next) = gateway.store.audit_page(&filter.0).await?;
    render(&Audit {
        frame: Frame::new(&caller, &request),
        entries,
        next,
    })
}
