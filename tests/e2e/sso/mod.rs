//! Single sign-on, against a stand-in provider that enforces OpenID Connect's code flow with PKCE.

mod glewlwyd;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::authentication::rsa_key;
use crate::support::http::{Answer, client_builder, send};
use crate::support::needs;
use crate::support::product::{Installation, Server};

type Pairs = HashMap<String, String>;
/// For each code that has been given out: the request that asked for it, and its ID token.
type Codes = Arc<Mutex<HashMap<String, (Pairs, String)>>>;

async fn provider(key: &EncodingKey, codes: Codes) -> MockServer {
    let server = MockServer::start().await;
    let at = |end: &str| format!("{}{end}", server.uri());
    let discovery = json!({
        "issuer": at(""), "authorization_endpoint": at("/authorize"), "token_endpoint": at("/token"), "jwks_uri": at("/keys"),
        "response_types_supported": ["code"], "subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["RS256"],
    });
    let keys = json!({"keys": [Jwk::from_encoding_key(key, Algorithm::RS256).unwrap()]});
    for (route, body) in [
        ("/.well-known/openid-configuration", discovery),
        ("/keys", keys),
    ] {
        Mock::given(path(route))
            .respond_with(ResponseTemplate::new(200).set_body_json(body))
            .mount(&server)
            .await;
    }
    let exchange = move |request: &Request| {
        let form: Pairs = url::form_urlencoded::parse(&request.body)
            .into_owned()
            .collect();
        let is_client = request.headers["authorization"]
            == format!("Basic {}", BASE64_STANDARD.encode("console:hush"));
        let granted = codes
            .lock()
            .unwrap()
            .remove(&form["code"])
            .filter(|(asked, _)| {
                let challenge =
                    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
                is_client
                    && asked["code_challenge"] == challenge
                    && asked["redirect_uri"] == form["redirect_uri"]
            });
        match granted {
            Some((_, token)) => ResponseTemplate::new(200).set_body_json(
                json!({"access_token": "a", "token_type": "Bearer", "id_token": token}),
            ),
            None => ResponseTemplate::new(400).set_body_json(json!({"error": "invalid_grant"})),
        }
    };
    Mock::given(path("/token"))
        .respond_with(exchange)
        .mount(&server)
        .await;
    server
}

/// A client that follows no redirect.
fn unredirected() -> reqwest::Client {
    client_builder()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

async fn visit(gateway: &Server, path: &str, cookie: &str) -> Answer {
    send(
        unredirected()
            .request(Method::GET, format!("{}{path}", gateway.url))
            .header("cookie", cookie),
    )
    .await
}

fn cookie_of(answer: &Answer) -> String {
    answer
        .header("set-cookie")
        .split(';')
        .next()
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn a_user_gets_the_role_that_the_provider_vouches_for_and_nothing_on_a_bad_token() {
    if !needs::program("openssl", "version") {
        return;
    }
    let installation = Installation::embedded();
    let ([key, foreign_key], codes) = (
        ["a", "b"].map(|name| rsa_key(&installation, name)),
        Codes::default(),
    );
    let provider = provider(&key, Arc::clone(&codes)).await;
    installation.output(&["user", "add", "ann", "--role", "admin"], "");
    let oidc = [
        ("ISSUER", provider.uri().as_str()),
        ("CLIENT_ID", "console"),
        ("CLIENT_SECRET", "hush"),
        ("OTHER_AUDIENCES", "project"),
        ("ADMINS", "leads"),
        ("VIEWERS", "soc,audit"),
    ]
    .map(|(name, value)| (format!("SENTINEL_OIDC__{name}"), value.to_owned()));
    let installation = oidc
        .iter()
        .fold(installation, |installation, (name, value)| {
            installation.with(name, value)
        });
    let gateway = installation.serve();

    let sign_in = async |next: &str, key: &EncodingKey, changes: Value| {
        let started = visit(&gateway, &format!("/sso/start?next={next}"), "").await;
        let asked: Pairs = url::Url::parse(started.header("location"))
            .unwrap()
            .query_pairs()
            .into_owned()
            .collect();
        let now = chrono::Utc::now().timestamp();
        let mut claims = json!({
            "iss": provider.uri(), "aud": "console", "sub": "7", "iat": now, "exp": now + 600, "nonce": asked["nonce"],
            "preferred_username": "Ann", "groups": ["audit"], "state": asked["state"],
        });
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let token = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key).unwrap();
        codes.lock().unwrap().insert("c".to_owned(), (asked, token));
        visit(
            &gateway,
            &format!(
                "/sso/callback?code=c&state={}",
                claims["state"].as_str().unwrap()
            ),
            &cookie_of(&started),
        )
        .await
    };
    let me = async |answer: &Answer| visit(&gateway, "/v1/me", &cookie_of(answer)).await.body;

    let first = sign_in("/jobs", &key, json!({})).await;
    assert_eq!(
        (first.status, first.header("location")),
        (303, "/jobs"),
        "{}",
        installation.log()
    );
    let viewer = me(&first).await;
    assert!(
        viewer["role"] == "viewer" && viewer["name"] != "ann",
        "the local admin's name gives nothing: {viewer}"
    );
    for elsewhere in [
        "//evil.example",
        "/%5Cevil.example",
        "/%09/evil.example",
        "https://evil.example",
    ] {
        let again = sign_in(
            elsewhere,
            &key,
            json!({"groups": ["soc", "leads"], "preferred_username": "renamed"}),
        )
        .await;
        assert_eq!(
            (again.header("location"), me(&again).await),
            ("/", json!({"name": viewer["name"], "role": "admin"}))
        );
    }

    // Auth0 writes the first of these, Cognito the second and Zitadel the third.
    for unusual in [
        json!({"updated_at": "2026-06-03T09:07:02.000Z"}),
        json!({"email_verified": "true"}),
        json!({"aud": ["console", "project"], "azp": "console"}),
    ] {
        assert_eq!(
            sign_in("/", &key, unusual.clone()).await.status,
            303,
            "{unusual}"
        );
    }

    assert_eq!(sign_in("/", &foreign_key, json!({})).await.status, 401);
    for wrong in [
        json!({"nonce": "x"}),
        json!({"state": "x"}),
        json!({"aud": "x"}),
        json!({"aud": "project"}),
        json!({"aud": ["console", "x"]}),
        json!({"iss": "http://127.0.0.1:9"}),
        json!({"exp": 1}),
        json!({"groups": []}),
    ] {
        assert_eq!(
            sign_in("/", &key, wrong.clone()).await.status,
            401,
            "{wrong}"
        );
    }
    assert_eq!(
        me(&first).await["status"],
        401,
        "losing every role ends earlier sessions"
    );
    assert_eq!(
        visit(&gateway, "/sso/callback?code=c&state=s", "")
            .await
            .status,
        401
    );
}
