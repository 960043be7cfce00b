//! The connectors, and one of them.

use actix_web::{HttpRequest, web};
use askama::Template;
use sentinelsandbox_connectors::VENDORS;
use sentinelsandbox_connectors::delivery::{self, Kind};
use serde_json::json;

use super::show::Show;
use super::{Frame, render};
use crate::connector::playbook::Playbook;
use crate::http::access::Viewer;
use crate::http::{Answer, State, peer};
use crate::reports::overview::{self, ConnectorView};
use crate::store::{DeliveryRecord, DeliveryState, Refused};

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

pub async fn connectors(caller: Viewer, request: HttpRequest, gateway: State) -> Answer {
    render(&Connectors {
        frame: Frame::new(&caller, &request),
        connectors: overview::connectors(&gateway.store).await?,
    })
}

#[derive(Template)]
#[template(path = "connector.html")]
struct ConnectorPage {
    frame: Frame,
    connector: ConnectorView,
    url: String,
    has_playbook: bool,
    refusals: Vec<Refused>,
    undelivered: Vec<DeliveryRecord>,
}

impl ConnectorPage {
    /// Its own vendor's come first.
    fn destinations(&self) -> Vec<&'static Kind> {
        delivery::kinds_for(&self.connector.kind)
    }

    fn allowed_sources(&self) -> String {
        json!(self.connector.settings.allowed_sources).shown()
    }

    fn field_map(&self) -> String {
        Some(&self.connector.settings.field_map)
            .filter(|map| !map.is_empty())
            .map(|map| format!("{:#}", json!(map)))
            .unwrap_or_default()
    }

    fn is_secret(&self, setting: &str) -> bool {
        ["token", "secret", "key"]
            .iter()
            .any(|word| setting.ends_with(word))
    }
}

pub async fn connector(
    caller: Viewer,
    request: HttpRequest,
    name: web::Path<String>,
    gateway: State,
) -> Answer {
    let (store, stored) = (
        &gateway.store,
        gateway.connectors.named(&name).await?.stored.clone(),
    );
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
            peer::base_url(&request, &gateway.settings),
            stored.path()
        ),
        has_playbook: Playbook::exists_for(&stored.kind),
        refusals: store.refusals(&stored.id).await?,
        undelivered,
        connector: ConnectorView::of(store, stored).await?,
    })
}
