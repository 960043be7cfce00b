//! ModSecurity 2 and 3, and Coraza: their error logs, and their audit logs as JSON and as text.

pub mod error_log;
pub mod json;
pub mod message;
pub mod native;
pub mod variables;
