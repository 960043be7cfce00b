//! Destinations that people read: chats and ticket systems. A flood reaches them as a digest.

mod message;
mod poster;
pub mod slack;
pub mod teams;
pub mod template;
#[cfg(test)]
mod tests;
