//! The tables. Times are Unix milliseconds; a row's id says when it was made.

pub mod advice;
pub mod alert;
pub mod api_token;
pub mod audit_entry;
pub mod audit_head;
pub mod campaign;
pub mod chunk;
pub mod configuration;
pub mod connector;
pub mod delivery;
pub mod file;
pub mod invitation;
pub mod job;
pub mod lane;
pub mod listing;
pub mod note;
pub mod raw_alert;
pub mod receipt;
pub mod refusal;
pub mod rule_site;
pub mod session;
pub mod tally;
pub mod throttle;
pub mod twin_replay;
pub mod user;
pub mod verdict;
