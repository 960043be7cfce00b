//! Small helpers that know nothing of the pipeline. Every other folder may use them.

pub mod archive;
pub mod digest;
pub mod error;
pub mod http_client;
pub mod id;
pub mod large_alerts;
pub mod metrics;
pub mod name;
pub mod patch;
pub mod shared_reading;
pub mod signals;
pub mod signed;
pub mod tls;
pub mod values;
