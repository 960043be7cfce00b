//! Tests of users, sessions, links and throttles.

use super::*;
use crate::auth::sign_in::{Visit, session_user, with_invitation, with_password};
use crate::auth::users;
use crate::domain::{Role, Token, UserChange};
use crate::support::error::UserError;
use crate::support::name::Name;
use crate::support::values::Span;

const PASSWORD: &str = "a long enough password";

fn from(host: u8) -> Visit {
    Visit {
        source: Some([192, 0, 2, host].into()),
        lifetime: Span::hours(1).0,
    }
}

impl Site {
    async fn accept(&self, link: &Token, name: &str) -> anyhow::Result<Token> {
        with_invitation(
            &self.store,
            link,
            &Name::like(name),
            PASSWORD.into(),
            &from(1),
        )
        .await
    }

    async fn role_of(&self, session: &Token) -> Option<Role> {
        session_user(&self.store, session)
            .await
            .unwrap()
            .map(|user| user.role)
    }
}

#[tokio::test]
async fn a_link_works_once_and_a_session_follows_its_user_on_every_gateway() {
    on_each_database(async |site| {
        let store = &site.store;
        let other = site.another().await;
        let links = [
            users::invite_first_admin(store).await.unwrap().unwrap(),
            users::invite_first_admin(&other.store)
                .await
                .unwrap()
                .unwrap(),
        ];
        let (ann, eve) = tokio::join!(
            site.accept(&links[0], "ann"),
            other.accept(&links[1], "eve")
        );
        assert!(
            ann.is_ok() != eve.is_ok() && users::invite_first_admin(store).await.unwrap().is_none()
        );

        users::add(store, CLI, &Name::like("Bob"), Role::Viewer)
            .await
            .unwrap();
        let link = users::invite(store, CLI, "bob").await.unwrap();
        assert!(site.accept(&link, "ann").await.is_err());
        let session = site.accept(&link, "bob").await.unwrap();
        assert!(site.accept(&link, "bob").await.is_err());
        users::change(
            store,
            CLI,
            "bob",
            UserChange {
                role: Some(Role::Analyst),
                disabled: None,
            },
        )
        .await
        .unwrap();
        assert_eq!(other.role_of(&session).await, Some(Role::Analyst));
        assert!(
            users::remove(store, &Actor::User(Name::like("bob")), "BOB")
                .await
                .is_err()
        );

        let brief = with_password(
            store,
            "bob",
            PASSWORD.into(),
            &Visit {
                lifetime: Span::hours(0).0,
                ..from(1)
            },
        )
        .await
        .unwrap();
        assert_eq!(other.role_of(&brief).await, None);
        users::change(
            store,
            CLI,
            "bob",
            UserChange {
                role: None,
                disabled: Some(true),
            },
        )
        .await
        .unwrap();
        assert!(
            other.role_of(&session).await.is_none()
                && with_password(store, "bob", PASSWORD.into(), &from(1))
                    .await
                    .is_err()
        );
    })
    .await;
}

#[tokio::test]
async fn guesses_are_throttled_even_when_made_at_once_and_lock_out_no_other_address() {
    on_each_database(async |site| {
        site.accept(
            &users::invite_first_admin(&site.store)
                .await
                .unwrap()
                .unwrap(),
            "ann",
        )
        .await
        .unwrap();
        let is_throttled = async |password: &str, host| {
            let refusal = with_password(&site.store, "Ann", password.into(), &from(host))
                .await
                .err();
            matches!(
                refusal.and_then(|refusal| refusal.downcast().ok()),
                Some(UserError::Throttled(_))
            )
        };
        let guesses =
            futures_util::future::join_all((0..8).map(|_| is_throttled("wrong", 2))).await;
        assert_eq!(guesses.iter().filter(|throttled| **throttled).count(), 3);
        assert!(is_throttled(PASSWORD, 2).await);
        assert!(
            with_password(&site.store, "ann", PASSWORD.into(), &from(3))
                .await
                .is_ok()
        );

        assert!(is_throttled(PASSWORD, 2).await);
        site.accept(
            &users::invite(&site.store, CLI, "ann").await.unwrap(),
            "ann",
        )
        .await
        .unwrap();
        assert!(
            with_password(&site.store, "ann", PASSWORD.into(), &from(2))
                .await
                .is_ok(),
            "a reset lifts the throttle"
        );
    })
    .await;
}

#[tokio::test]
async fn writing_to_the_database_grants_nothing() {
    on_each_database(async |site| {
        let store = &site.store;
        site.accept(
            &users::invite_first_admin(store).await.unwrap().unwrap(),
            "ann",
        )
        .await
        .unwrap();
        users::add(store, CLI, &Name::like("eve"), Role::Viewer)
            .await
            .unwrap();
        let repointed = site
            .accept(&users::invite(store, CLI, "eve").await.unwrap(), "eve")
            .await
            .unwrap();
        let link = users::invite(store, CLI, "eve").await.unwrap();
        let token = store
            .create_token(CLI, &Name::like("t"), Role::Viewer, None)
            .await
            .unwrap();
        let ann = "(SELECT id FROM users WHERE name = 'ann')";
        site.sql(&format!(
            "UPDATE sessions SET user_id = {ann}; UPDATE invitations SET user_id = {ann}"
        ))
        .await
        .unwrap();
        let session = with_password(store, "eve", PASSWORD.into(), &from(1))
            .await
            .unwrap();
        site.sql("UPDATE users SET role = 'admin'; UPDATE api_tokens SET role = 'admin'")
            .await
            .unwrap();

        assert_eq!(
            [site.role_of(&repointed).await, site.role_of(&session).await],
            [None, None]
        );
        assert!(
            site.accept(&link, "ann").await.is_err()
                && store.api_token(&token).await.unwrap().is_none()
        );
        assert!(
            users::change(
                store,
                CLI,
                "eve",
                UserChange {
                    role: None,
                    disabled: Some(false)
                }
            )
            .await
            .is_err()
        );
        users::remove(store, CLI, "eve").await.unwrap();
        site.sql("DELETE FROM configuration").await.unwrap();
        assert!(
            Store::open(&site.settings.store_location())
                .await
                .err()
                .unwrap()
                .to_string()
                .contains("identity")
        );
    })
    .await;
}
