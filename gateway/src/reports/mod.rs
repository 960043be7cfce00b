//! Summaries of what has been judged, and of how the gateway is doing.

mod metrics;
mod overview;
mod period;
mod tuning;

pub use metrics::render_metrics;
pub use overview::Overview;
pub use period::period_report;
pub use tuning::{Tuning, tuning_file};
