//! The first stage: takes in what senders and analysts send.

pub mod refusals;
