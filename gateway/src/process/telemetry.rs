//! Logs, and traces by OTLP. Only our own crates give detail, since that of others can hold
//! requests.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use opentelemetry::trace::TracerProvider;
use opentelemetry_http::{Bytes, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use sentinelsandbox_connectors::delivery::Transport;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};
use url::Url;

use crate::judging::WORKER_LOG_TARGET;
use crate::settings::{LogFormat, Settings};
use crate::support::http_client::HttpClient;
use crate::support::tls::Trust;

const NAME: &str = "sentinelsandbox";
const LAST_EXPORT: Duration = Duration::from_secs(1);

/// The logging and tracing of this process. It holds the trace exporter, if there is one.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Starts logging, at the level in `SENTINEL_LOG`. A command that is not a server says less,
    /// and says it plainly.
    pub fn start(settings: &Settings, is_server: bool) -> Result<Self> {
        let level = std::env::var("SENTINEL_LOG")
            .ok()
            .and_then(|level| level.parse().ok())
            .unwrap_or(tracing::Level::INFO);
        // The Kubernetes client logs each error that it also returns.
        let mut filter = format!("warn,kube_client=off,{NAME}={level}");
        if !is_server {
            filter += &format!(",{WORKER_LOG_TARGET}=warn");
        }
        let log = fmt::layer()
            .with_writer(io::stderr)
            .with_ansi(io::stderr().is_terminal())
            .with_target(false);
        let log = match (is_server, settings.log_format) {
            (false, _) => log.without_time().with_level(false).boxed(),
            (true, LogFormat::Text) => log.boxed(),
            (true, LogFormat::Json) => log.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let traces = match &settings.otlp_endpoint {
            Some(collector) if is_server => Some(exporting_to(collector)?),
            _ => None,
        };
        tracing_subscriber::registry()
            .with(EnvFilter::new(filter))
            .with(log)
            .with(
                traces
                    .as_ref()
                    .map(|traces| tracing_opentelemetry::layer().with_tracer(traces.tracer(NAME))),
            )
            .try_init()?;
        // Only a panic's place is logged, since its message can quote the text that caused it.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(
                at = panic.location().map(ToString::to_string),
                "a bug caused a panic"
            )
        }));
        Ok(Self(traces))
    }

    /// Exports the last traces.
    pub async fn stop(self) {
        if let Some(traces) = self.0 {
            let _ = tokio::task::spawn_blocking(move || traces.shutdown_with_timeout(LAST_EXPORT))
                .await;
        }
    }
}

fn exporting_to(collector: &Url) -> Result<SdkTracerProvider> {
    let client = HttpClient::for_url(collector, &Trust::default(), None)?;
    let exporter = SpanExporter::builder()
        .with_http()
        .with_endpoint(format!(
            "{}/v1/traces",
            collector
                .as_str()
                .trim_end_matches('/')
                .trim_end_matches("/v1/traces")
        ))
        .with_http_client(Exporting {
            client: Arc::new(client),
            runtime: tokio::runtime::Handle::current(),
        })
        .build()
        .context("cannot export traces; check `otlp_endpoint`")?;
    let resource = Resource::builder().with_service_name(NAME).build();
    Ok(SdkTracerProvider::builder()
        .with_resource(resource)
        .with_batch_exporter(exporter)
        .build())
}

/// Lends our one client to the exporter, whose thread has no runtime of its own.
struct Exporting {
    client: Arc<HttpClient>,
    runtime: tokio::runtime::Handle,
}

impl std::fmt::Debug for Exporting {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Exporting")
    }
}

#[async_trait::async_trait]
impl opentelemetry_http::HttpClient for Exporting {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let client = Arc::clone(&self.client);
        let sending = self
            .runtime
            .spawn(async move { client.send(request.map(Vec::from)).await });
        let reply = sending.await??;
        Ok(reply.map(Bytes::from))
    }
}
