//! Summaries of what has been judged, and of how the gateway is doing.

mod audit_tail;
mod bar;
mod metrics;
mod overview;
mod period;
mod tuning;
mod waiters;

pub use audit_tail::AuditTail;
pub use bar::Bar;
pub use metrics::{Gauges, render_metrics};
pub use overview::Overview;
pub use period::period_report;
pub use tuning::{Tuning, tuning_file};
pub use waiters::Waiters;
