//! The rules for who gets in: passwords, single sign-on, sessions, throttles and user accounts.

pub mod password;
pub mod sign_in;
pub mod sso;
mod throttle;
pub mod users;
