//! Rows that grant access carry a keyed digest of what they grant, so that writing to the database makes no admin.

use serde_json::{Value, json};

use super::entities::{api_token, invitation, session, user};
use crate::keys::Identity;

pub(super) trait Grant: Sized {
    /// What it grants, and the field for its proof.
    fn parts(&mut self) -> (Value, &mut String);

    fn proved(mut self, identity: &Identity) -> Self {
        let (facts, proof) = self.parts();
        *proof = identity.fingerprint("a grant", &[facts.to_string().as_bytes()]);
        self
    }

    fn if_genuine(mut self, identity: &Identity) -> Option<Self> {
        let offered = std::mem::take(self.parts().1);
        let mut row = self.proved(identity);
        let is_genuine = *row.parts().1 == offered;
        if !is_genuine {
            tracing::error!(
                "a user, session, link or token was changed in the database, and is ignored"
            );
        }
        is_genuine.then_some(row)
    }
}

impl Grant for api_token::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        (
            json!(["token", self.digest, self.name, self.role]),
            &mut self.proof,
        )
    }
}

impl Grant for user::Model {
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
            &mut self.proof,
        )
    }
}

impl Grant for session::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        (
            json!(["session", self.id, self.user_id, self.expires_at]),
            &mut self.proof,
        )
    }
}

impl Grant for invitation::Model {
    fn parts(&mut self) -> (Value, &mut String) {
        (
            json!(["invitation", self.id, self.user_id, self.expires_at]),
            &mut self.proof,
        )
    }
}
