//! The HTTP server: the REST API, the console, and what both need to read a request.

mod access;
mod api;
mod budget;
mod console;
mod cookies;
mod input;
mod metering;
mod peer;
mod problem;
mod query;
mod sender;
mod server;
mod state;
mod upload;

pub use budget::Budget;
pub use server::Listener;
pub use state::AppState;
