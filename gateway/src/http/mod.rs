//! The HTTP server: the REST API, the console, and what both need to read a request.

mod access;
mod api;
mod console;
mod cookies;
mod input;
mod peer;
mod problem;
mod server;
mod state;
mod upload;

pub use server::Listener;
pub use state::AppState;
