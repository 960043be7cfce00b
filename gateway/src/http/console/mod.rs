//! The console. Pages only read: their script makes every change through the REST API, so the two
//! cannot differ.

mod admin;
mod advice;
mod approvals;
mod assets;
mod connectors;
mod entry;
mod file;
mod frame;
mod job;
mod jobs;
mod overview;
mod owners;
mod page;
pub mod problems;
mod show;
mod suppressions;
mod twins;

use actix_web::web;

/// Adds every page of the console.
pub fn routes(routes: &mut web::ServiceConfig) {
    let pages = [
        ("/", web::get().to(overview::overview)),
        ("/tuning", web::get().to(overview::tuning)),
        ("/jobs", web::get().to(jobs::jobs)),
        ("/jobs/{id}", web::get().to(job::job)),
        ("/suppressions", web::get().to(suppressions::suppressions)),
        ("/submit", web::get().to(jobs::submit)),
        ("/approvals", web::get().to(approvals::approvals)),
        ("/connectors", web::get().to(connectors::connectors)),
        ("/connectors/{name}", web::get().to(connectors::connector)),
        ("/twins", web::get().to(twins::twins)),
        ("/mirrors", web::get().to(admin::mirrors)),
        ("/policy", web::get().to(admin::policy)),
        ("/retention", web::get().to(admin::retention)),
        ("/access", web::get().to(admin::access)),
        ("/audit", web::get().to(admin::audit)),
        ("/account", web::get().to(entry::account)),
        ("/sign-in", web::get().to(entry::sign_in)),
        ("/welcome", web::get().to(entry::welcome)),
        ("/assets/{name}", web::get().to(assets::asset)),
    ];
    for (path, page) in pages {
        routes.route(path, page);
    }
}
