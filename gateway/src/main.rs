//! The `sentinelsandbox` executable: the command line, the HTTP gateway and the workers.
//!
//! An alert passes through three folders. `intake` admits a webhook, normalises it and stores it.
//! `judging` takes the job through the engine, and has `evidence` sign its verdict. `delivery`
//! sends that verdict back to the SIEM.
//!
//! Imports run one way. Each folder uses only those on its own line or above it:
//!
//! - `support`, `keys`, `domain` and `audit`: helpers and plain data
//! - `store`: all SQL
//! - `auth`, `settings` and `connector`
//! - `intake`, `evidence`, `delivery`, `judging`, `advisor`, `reports` and `shipping`
//! - `http`: the API and the console
//! - `process` and `cli`

mod advisor;
mod audit;
mod auth;
mod cli;
mod connector;
mod delivery;
mod domain;
mod evidence;
mod http;
mod intake;
mod judging;
mod keys;
mod process;
mod reports;
mod settings;
mod shipping;
mod store;
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    sentinelsandbox_engine::serve_if_runner().unwrap_or_else(cli::run)
}
