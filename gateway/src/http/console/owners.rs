//! The people that a job can be given to.

use anyhow::Result;

use super::frame::Frame;
use crate::domain::Role;
use crate::store::Store;

/// The names of the users who can work the queue. Only they are shown each other.
pub async fn owners(frame: &Frame, store: &Store) -> Result<Vec<String>> {
    if !frame.is_analyst() {
        return Ok(Vec::new());
    }
    let users = store.users().await?.into_iter();
    let analysts = users.filter(|user| user.role >= Role::Analyst && !user.disabled);
    Ok(analysts.map(|user| user.name.to_string()).collect())
}
