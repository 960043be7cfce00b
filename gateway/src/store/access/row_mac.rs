//! Each row that grants access carries a keyed digest of what it grants, so that someone who can
//! write to the database cannot make themselves an admin.

use serde_json::{Value, json};

use crate::keys::Identity;
use crate::store::db::entities::{api_token, approval, invitation, session, user};

/// A row that carries a keyed digest of its own contents.
pub trait RowMac: Sized {
    /// What the row grants, and the field that holds its digest.
    fn parts(&mut self) -> (Value, &mut String);

    /// The row with its digest filled in.
    fn with_mac(mut self, identity: &Identity) -> Self {
        let (granted, mac) = self.parts();
        *mac = identity.fingerprint("a grant", &[granted.to_string().as_bytes()]);
        self
    }

    /// The row, unless it was changed in the database.
    fn if_genuine(mut self, identity: &Identity) -> Option<Self> {
        let stored_mac = std::mem::take(self.parts().1);
        let mut row = self.with_mac(identity);
        if *row.parts().1 != stored_mac {
            tracing::error!(
                "a user, session, link, token or approval was changed in the database, and is ignored"
            );
            return None;
        }
        Some(row)
    }
}

impl RowMac for api_token::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        // A token that never expires keeps the digest that release 0.1.0 gave it.
        let granted = match self.expires_at {
            Some(at) => json!(["token", self.digest, self.name, self.role, at]),
            None => json!(["token", self.digest, self.name, self.role]),
        };
        (granted, &mut self.mac)
    }
}

impl RowMac for user::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        (
            json!([
                "user",
                self.id,
                self.name,
                self.role,
                self.password_hash,
                self.sso_subject,
                self.disabled
            ]),
            &mut self.mac,
        )
    }
}

impl RowMac for session::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        (
            json!(["session", self.id, self.user_id, self.expires_at]),
            &mut self.mac,
        )
    }
}

impl RowMac for invitation::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        (
            json!(["invitation", self.id, self.user_id, self.expires_at]),
            &mut self.mac,
        )
    }
}

impl RowMac for approval::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        let request = json!([
            self.alert_id,
            self.job_id,
            self.memory_dump,
            self.egress,
            self.reason,
            self.asker
        ]);
        let decision = json!([self.state, self.expires_at, self.decider, self.run_id]);
        (
            json!(["approval", self.id, request, decision]),
            &mut self.mac,
        )
    }
}
