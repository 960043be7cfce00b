//! The connectors, and one of them.

use actix_web::{HttpRequest, web};
use askama::Template;
use sentinelsandbox_connectors::VENDORS;
use sentinelsandbox_connectors::delivery::{self, Kind};
use sentinelsandbox_engine::Priority;
use serde_json::json;

use super::frame::Frame;
use super::page::render;
use super::show::Show;
use crate::connector::{ConnectorView, Playbook};
use crate::domain::{DEFAULT_DESTINATION, DeliveryRecord, DeliveryState, RefusalCount};
use crate::http::access::Viewer;
use crate::http::peer;
use crate::http::problem::HttpResult;
use crate::http::state::State;

const DELIVERIES_SHOWN: u64 = 10;
/// The modes that need nothing but their name.
const AUTH_MODES: [(&str, &str); 5] = [
    ("hmac", "HMAC signature"),
    ("better_webhooks", "Better Webhooks signature"),
    ("bearer", "Bearer token (weaker)"),
    ("basic", "Basic password (weaker)"),
    ("url_token", "Token in the URL (weaker)"),
];

#[derive(Template)]
#[template(path = "connectors.html")]
struct Connectors {
    frame: Frame,
    connectors: Vec<ConnectorView>,
}

/// The list of connectors.
pub async fn connectors(caller: Viewer, request: HttpRequest, app: State) -> HttpResult {
    render(&Connectors {
        frame: Frame::new(&caller, &request),
        connectors: ConnectorView::all(&app.store).await?,
    })
}

#[derive(Template)]
#[template(path = "connector.html")]
struct ConnectorPage {
    frame: Frame,
    connector: ConnectorView,
    url: String,
    has_playbook: bool,
    refusals: Vec<RefusalCount>,
    undelivered: Vec<DeliveryRecord>,
}

impl ConnectorPage {
    /// The kinds of destination to offer, with those of the connector's own vendor first.
    fn kinds(&self) -> Vec<&'static Kind> {
        delivery::kinds_for(&self.connector.kind)
    }

    fn allowed_sources(&self) -> String {
        json!(self.connector.settings.allowed_sources).shown()
    }

    fn field_map(&self) -> String {
        let map = &self.connector.settings.field_map;
        if map.is_empty() {
            return String::new();
        }
        format!("{:#}", json!(map))
    }

    fn is_secret(&self, setting: &str) -> bool {
        ["token", "secret", "key"]
            .iter()
            .any(|word| setting.ends_with(word))
    }
}

/// One connector's page.
pub async fn connector(
    caller: Viewer,
    request: HttpRequest,
    name: web::Path<String>,
    app: State,
) -> HttpResult {
    let store = &app.store;
    let stored = app.connectors.named(&name).await?.stored.clone();
    let mut undelivered = store
        .deliveries(&stored.id, DeliveryState::Dead, DELIVERIES_SHOWN)
        .await?;
    undelivered.extend(
        store
            .deliveries(&stored.id, DeliveryState::Pending, DELIVERIES_SHOWN)
            .await?,
    );
    undelivered.retain(|delivery| delivery.last_error.is_some());
    render(&ConnectorPage {
        frame: Frame::new(&caller, &request),
        url: format!(
            "{}{}",
            peer::base_url(&request, &app.settings),
            stored.path()
        ),
        has_playbook: Playbook::exists_for(&stored.kind),
        refusals: store.refusals(&stored.id).await?,
        undelivered,
        connector: ConnectorView::of(store, stored).await?,
    })
}
