//! The listening socket, and what every request passes through.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServerHandle, ServiceRequest, ServiceResponse};
use actix_web::middleware::{DefaultHeaders, Next, from_fn};
use actix_web::{App, HttpServer, web};
use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sentinelsandbox_encoding::text;
use tracing::Instrument;
use utoipa_actix_web::AppExt;

use super::problem::Problem;
use super::state::{AppState, State};
use crate::http::api::description::described;
use crate::http::console::problems::show_problems;
use crate::http::{access, api, console, input, metering, problem};
use crate::settings::{Settings, Tls};

const SHUTDOWN_SECONDS: u64 = 3;
/// The most connections that are open at once. Each has buffers of its own, so further ones wait.
const MOST_CONNECTIONS: usize = 4096;
const MOST_THREADS: usize = 8;

/// A socket that is bound and not yet served.
pub struct Listener {
    socket: TcpListener,
    tls: Option<rustls::ServerConfig>,
}

impl Listener {
    /// Binds the settings' address, and reads their TLS files.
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

    /// The address that was bound, with the port that the system chose if the setting was 0.
    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// Starts answering requests. A process that is not a gateway answers only health checks and
    /// metrics.
    pub fn serve(self, state: Arc<AppState>, is_gateway: bool) -> Result<ServerHandle> {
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
            app.app_data(State::from(Arc::clone(&state)))
                .app_data(web::Data::new(described(description)))
                .app_data(input::json_config())
                .default_service(web::to(problem::no_route))
                .wrap(from_fn(access::identify))
                .wrap(from_fn(metering::meter))
                .wrap(from_fn(show_problems))
                .wrap(
                    DefaultHeaders::new()
                        .add(("x-content-type-options", "nosniff"))
                        .add(("cache-control", "no-store")),
                )
                .wrap(from_fn(trace))
        });
        let threads =
            std::thread::available_parallelism().map_or(2, |cores| cores.get().min(MOST_THREADS));
        let server = server
            .workers(threads)
            .max_connections(MOST_CONNECTIONS / threads)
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
    let chain = read_chain(&tls.certificate).with_context(|| {
        format!(
            "cannot read the PEM certificate {}",
            tls.certificate.display()
        )
    })?;
    let key = read_key(&tls.key)
        .with_context(|| format!("cannot read the PEM key {}", tls.key.display()))?;
    rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()?
    .with_no_client_auth()
    .with_single_cert(chain, key)
    .context("the TLS key does not fit its certificate")
}

fn read_chain(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = text::stream(File::open(file)?)?;
    Ok(CertificateDer::pem_reader_iter(pem).collect::<Result<_, _>>()?)
}

fn read_key(file: &Path) -> Result<PrivateKeyDer<'static>> {
    let pem = text::stream(File::open(file)?)?;
    Ok(PrivateKeyDer::from_pem_reader(pem)?)
}

/// Logs each request. It gives the route's pattern and never the URL, which may hold a token.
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
    let status = response.status().as_u16();
    let ms = started.elapsed().as_millis();
    match Problem::of(&response) {
        Some(problem) => {
            span.in_scope(|| tracing::warn!(status, ms, code = problem.code, "refused"))
        }
        None => span.in_scope(|| tracing::debug!(status, ms, "answered")),
    }
    Ok(response)
}
