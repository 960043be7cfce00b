//! The REST API. Its OpenAPI description is gathered from the same list that routes it.
//!
//! Names here are public: a handler's file is its tag, its function is its operation id, and a
//! type's name is its schema's.

mod advice;
mod approvals;
mod audit;
mod configuration;
mod connectors;
pub mod description;
mod download;
mod events;
mod evidence;
mod export;
mod files;
pub mod health;
mod jobs;
mod progress;
mod reports;
mod review;
mod session;
mod sso;
mod submissions;
mod suppressions;
mod twins;
mod users;
mod webhooks;
mod work;

use utoipa_actix_web::service_config::ServiceConfig;

/// Adds every route of the API.
pub fn routes(routes: &mut ServiceConfig) {
    let groups = [
        webhooks::routes,
        health::routes,
        session::routes,
        sso::routes,
        jobs::routes,
        export::routes,
        review::routes,
        work::routes,
        suppressions::routes,
        submissions::routes,
        files::routes,
        approvals::routes,
        evidence::routes,
        advice::routes,
        events::routes,
        reports::routes,
        connectors::routes,
        configuration::routes,
        twins::routes,
        users::routes,
        audit::routes,
    ];
    for group in groups {
        group(routes);
    }
}
