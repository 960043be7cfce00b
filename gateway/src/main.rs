//! The `sentinelsandbox` executable: command line, HTTP gateway, worker and outbox.

mod advisor;
mod audit;
mod auth;
mod cli;
mod connector;
mod delivery;
mod evidence;
mod http;
mod intake;
mod judging;
mod keys;
mod process;
mod reports;
mod settings;
mod store;
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    sentinelsandbox_engine::serve_if_runner().unwrap_or_else(cli::run)
}
