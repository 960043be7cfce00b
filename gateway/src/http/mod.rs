//! The HTTP server: what it listens on, and what every request passes through.

mod access;
mod api;
mod console;
mod input;
mod peer;
mod problem;
pub mod state;
mod upload;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServerHandle, ServiceRequest, ServiceResponse};
use actix_web::middleware::{DefaultHeaders, Next, from_fn};
use actix_web::{App, HttpResponse, HttpServer, web};
use anyhow::{Context, Result};
use problem::Problem;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tracing::Instrument;
use utoipa_actix_web::AppExt;

use crate::http::state::AppState;
use crate::settings::{Settings, Tls};

const SHUTDOWN_SECONDS: u64 = 3;

type State = web::Data<AppState>;
type Answer<T = HttpResponse> = Result<T, Problem>;

/// A bound socket. Binding comes first, so that a port in use is reported before any sandbox starts.
pub struct Listener {
    socket: TcpListener,
    tls: Option<rustls::ServerConfig>,
}

impl Listener {
    pub fn bind(settings: &Settings) -> Result<Self> {
        let tls = settings.tls.as_ref().map(tls_config).transpose()?;
        let socket = TcpListener::bind(settings.listen).with_context(|| {
            format!(
                "cannot listen on {}; choose another address with --listen",
                settings.listen
            )
        })?;
        Ok(Self { socket, tls })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// A process that is no gateway answers only health checks and metrics.
    pub fn serve(self, gateway: Arc<AppState>, is_gateway: bool) -> Result<ServerHandle> {
        let server = HttpServer::new(move || {
            let routes = if is_gateway {
                api::routes
            } else {
                api::health::routes
            };
            let (app, description) = App::new()
                .into_utoipa_app()
                .configure(routes)
                .split_for_parts();
            let app = if is_gateway {
                app.configure(console::routes)
            } else {
                app
            };
            app.app_data(State::from(Arc::clone(&gateway)))
                .app_data(web::Data::new(api::described(description)))
                .app_data(input::json_config())
                .default_service(web::to(problem::no_route))
                .wrap(from_fn(access::identify))
                .wrap(from_fn(console::show_problems))
                .wrap(
                    DefaultHeaders::new()
                        .add(("x-content-type-options", "nosniff"))
                        .add(("cache-control", "no-store")),
                )
                .wrap(from_fn(trace))
        });
        let server = server
            .disable_signals()
            .shutdown_timeout(SHUTDOWN_SECONDS)
            .tcp_nodelay(true);
        let server = match self.tls {
            Some(tls) => server.listen_rustls_0_23(self.socket, tls)?,
            None => server.listen(self.socket)?,
        };
        let server = server.run();
        let handle = server.handle();
        tokio::spawn(server);
        Ok(handle)
    }
}

fn tls_config(tls: &Tls) -> Result<rustls::ServerConfig> {
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| {
        format!(
            "cannot read the PEM certificate {}",
            tls.certificate.display()
        )
    })?;
    let key = PrivateKeyDer::from_pem_file(&tls.key)
        .with_context(|| format!("cannot read the PEM key {}", tls.key.display()))?;
    rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()?
    .with_no_client_auth()
    .with_single_cert(chain, key)
    .context("the TLS key does not fit its certificate")
}

/// Logs the route's pattern and never the URL, which may hold a token.
async fn trace(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let span = tracing::info_span!(
        "request",
        route = request.match_pattern(),
        connector = tracing::field::Empty
    );
    let started = Instant::now();
    let response = next.call(request).instrument(span.clone()).await?;
    let (status, ms) = (response.status().as_u16(), started.elapsed().as_millis());
    match Problem::of(&response) {
        Some(problem) => {
            span.in_scope(|| tracing::warn!(status, ms, code = problem.code, "refused"))
        }
        None => span.in_scope(|| tracing::debug!(status, ms, "answered")),
    }
    Ok(response)
}
