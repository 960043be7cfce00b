//! Replays a WAF alert against synthetic vulnerable fixtures in a sandbox, and says what it did.
//!
//! An [`Alert`] goes to a [`Batch`] of an [`Engine`]. The [`Policy`] finds its inputs and plans their
//! replay, a sandbox runs the plan, and the result is a [`Judgement`]. Show people only that and the
//! [`RedactedAlert`]: the alert itself may hold secrets.
//!
//! ```standalone_crate
//! use std::process::ExitCode;
//!
//! use sentinelsandbox_engine::{Alert, Engine, Policy, SandboxSettings, Verdict, serve_if_runner};
//!
//! fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
//!     // Sandboxes run this same executable, so this comes before anything else.
//!     if let Some(exit) = serve_if_runner() {
//!         return Ok(exit);
//!     }
//!     let alert = Alert::from_json(serde_json::json!({
//!         "id": "a1",
//!         "rule": {"class": "sqli"},
//!         "request": {"method": "GET", "path": "/p", "query": "id=1+OR+1=1", "headers": [], "body": ""},
//!     }))?;
//!     tokio::runtime::Runtime::new()?.block_on(async {
//!         let engine = Engine::start(Policy::default(), &SandboxSettings::embedded(), std::env::current_exe()?).await?;
//!         let judgement = engine.batch().judge(&alert).await;
//!         assert_eq!(judgement.verdict, Verdict::Reproduced);
//!         engine.stop().await;
//!         Ok(ExitCode::SUCCESS)
//!     })
//! }
//! ```

#![deny(missing_docs)]

pub mod file_analysis;
mod mirror;
mod policy;
mod replay;
mod sandbox;
mod toml_text;
pub mod twin;

/// Another name for [`file_analysis`].
pub use file_analysis as files;
pub use mirror::{MIRROR_SCHEMA, Mirror, MirrorDraft, skeleton_from_openapi};
pub use policy::Policy;
pub use replay::{Batch, Effort, Engine, Explanation, InvestigationSpec, Statistics};
pub use sandbox::executable::serve_if_runner;
pub use sandbox::{
    BackendChoice, FixtureTest, ImageKind, Isolation, KubernetesSettings, Proof, SandboxError,
    SandboxSettings, build_image, build_image_in, save_image,
};
pub use sentinelsandbox_fixtures::{CONTRACT_SCHEMA, Contract, contracts};
pub use sentinelsandbox_model::{
    ALERT_SCHEMA, Alert, Basis, Comparison, Concern, Evidence, Fidelity, FiredRule, Invalid,
    Judgement, LIMITATION, NamedComparison, Part, Priority, RedactedAlert, Request, Rule,
    VERDICT_SCHEMA, Verdict, Versions, neutralise,
};
pub use sentinelsandbox_protocol::InterpreterName;
#[expect(deprecated, reason = "the release exported it")]
pub use sentinelsandbox_protocol::released::Interpreter;
pub use sentinelsandbox_protocol::replay::Exhibit;

/// Takes an alert through all that reads it outside a sandbox.
#[cfg(fuzzing)]
pub fn fuzz(alert: &Alert) {
    if let Ok(approved) = Policy::default().approve(alert, false) {
        approved.all_unaccounted(&[]);
    }
    alert.request.iter().for_each(twin::fuzz);
}
