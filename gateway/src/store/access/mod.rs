//! The rows that grant or limit access. The rules for using them are in `auth`.

mod invitations;
pub mod row_mac;
mod sessions;
pub mod throttles;
mod tokens;
mod users;
