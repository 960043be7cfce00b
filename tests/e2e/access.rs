//! Who may do what: every route as every role, cookies and CSRF.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::flagged;
use crate::support::http::send;
use crate::support::product::{Installation, Server};

const ROLES: [&str; 3] = ["viewer", "analyst", "admin"];
/// The only changes that need less than an admin.
const OPEN_TO_ANALYSTS: [&str; 14] = [
    "/approvals",
    "bulk",
    "suppressions",
    "suppressions/preview",
    "suppressions/{id}",
    "advice/summary",
    "advice/rule",
    "replay",
    "raw",
    "overrule",
    "submissions",
    "files",
    "run",
    "artifacts/{name}",
];

#[tokio::test]
async fn every_route_in_the_openapi_file_takes_its_role_and_no_lower() {
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "splunk", &[]);
    let gateway = installation.serve();
    let tokens = ROLES.map(|role| installation.token(role));
    let job = gateway
        .post(
            &installation.add_connector("other", "generic", &[]),
            &flagged("sqli", "1 OR 1=1").alert(),
        )
        .await
        .job_ids()
        .remove(0);
    let api = send(gateway.request(Method::GET, "/openapi.json"))
        .await
        .body;

    let mut operations: Vec<_> = api["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, item)| {
            item.as_object()
                .unwrap()
                .iter()
                .map(move |(method, operation)| (method.to_uppercase(), path, operation))
        })
        .collect();
    operations.sort_by_key(|(method, ..)| method == "DELETE");
    assert!(operations.len() > 50);
    for (method, path, operation) in operations {
        let schemes = operation["security"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let lowest = schemes
            .iter()
            .find_map(|scheme| ROLES.iter().position(|role| scheme["role"][0] == *role));
        assert_eq!(path.starts_with("/v1/"), !schemes.is_empty(), "{path}");
        if let Some(lowest) = lowest.filter(|_| method != "GET" && !path.starts_with("/v1/me")) {
            assert_eq!(
                ROLES[lowest],
                if OPEN_TO_ANALYSTS.iter().any(|end| path.ends_with(end)) {
                    "analyst"
                } else {
                    "admin"
                },
                "{path}"
            );
        }
        let url = path.replace("{name}", "waf").replace("{id}", &job);
        let status_as = async |token: Option<&str>| {
            let request = gateway
                .request(method.parse().unwrap(), &url)
                .header("content-type", "application/json")
                .body("{}");
            let request = if let Some(token) = token {
                request.bearer_auth(token)
            } else {
                request
            };
            request.send().await.unwrap().status().as_u16()
        };
        if schemes.is_empty() {
            assert!(
                ![401, 403, 405, 500].contains(&status_as(None).await),
                "{method} {path}"
            );
            continue;
        }
        assert_eq!(
            [
                status_as(None).await,
                status_as(Some("ssb_made_up")).await,
                status_as(Some(&connector.secret)).await
            ],
            [401; 3],
            "{method} {path}"
        );
        for (rank, token) in tokens.iter().enumerate() {
            let status = status_as(Some(token)).await;
            let is_right = match lowest {
                None => status == 401,
                Some(lowest) if rank < lowest => status == 403,
                Some(_) => status < 500 && ![401, 403, 405].contains(&status),
            };
            assert!(is_right, "{method} {path} as {}: {status}", ROLES[rank]);
        }
    }
}

#[test]
fn every_reference_in_the_openapi_file_resolves() {
    let installation = Installation::embedded();
    let gateway = installation.serve();
    let api = tokio::runtime::Runtime::new().unwrap().block_on(async {
        send(gateway.request(Method::GET, "/openapi.json"))
            .await
            .body
    });
    let text = api.to_string();
    let references: Vec<_> = text
        .split("\"$ref\":\"#")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
        .collect();
    assert!(references.len() > 50);
    assert_eq!(
        Vec::from_iter(
            references
                .into_iter()
                .filter(|pointer| api.pointer(pointer).is_none())
        ),
        [""; 0]
    );
}

/// A signed-in browser's cookie, whole, and its CSRF token.
async fn sign_in(gateway: &Server, password: &str) -> (String, String) {
    let body = json!({"name": "ann", "password": password}).to_string();
    let answer = send(
        gateway
            .request(Method::POST, "/session")
            .header("content-type", "application/json")
            .body(body),
    )
    .await;
    (
        answer.header("set-cookie").to_owned(),
        answer.body["csrf_token"].as_str().unwrap().to_owned(),
    )
}

#[tokio::test]
async fn a_session_needs_its_csrf_token_to_change_anything_and_ends_with_its_password() {
    let installation =
        Installation::embedded().with("SENTINEL_PUBLIC_URL", "https://soc.example.com");
    assert!(
        installation
            .output(&["user", "add", "ann", "--role", "admin"], "")
            .starts_with("https://soc.example.com/welcome#")
    );
    assert!(
        !installation
            .run(&["user", "password", "ann"], "short\n")
            .status
            .success()
    );
    installation.output(&["user", "password", "ann"], "a long enough password\n");
    let gateway = installation.serve();
    let ((cookie, csrf), (other_cookie, other_csrf)) = (
        sign_in(&gateway, "a long enough password").await,
        sign_in(&gateway, "a long enough password").await,
    );
    assert!(
        cookie.starts_with("__Host-")
            && ["HttpOnly", "Secure", "SameSite=Lax", "Path=/"]
                .iter()
                .all(|flag| cookie.contains(flag)),
        "{cookie}"
    );

    let call = async |method, path, cookie: &str, csrf: &str, body: Value| {
        let request = gateway
            .request(method, path)
            .header("cookie", cookie.split(';').next().unwrap());
        send(request.header("x-csrf-token", csrf).body(body.to_string())).await
    };
    for (offered, status) in [("", 403), (other_csrf.as_str(), 403), (csrf.as_str(), 200)] {
        assert_eq!(
            call(
                Method::PATCH,
                "/v1/policy",
                &cookie,
                offered,
                json!({"threshold": 60})
            )
            .await
            .status,
            status
        );
    }
    let policy = call(Method::GET, "/", &cookie, "", Value::Null)
        .await
        .header("content-security-policy")
        .to_owned();
    assert!(
        policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
        "{policy}"
    );
    let from_a_form = gateway
        .request(Method::POST, "/session")
        .header("content-type", "text/plain");
    assert_eq!(
        send(from_a_form.body(r#"{"name":"ann","password":"a long enough password"}"#))
            .await
            .status,
        415
    );

    for (current, status) in [("a wrong guess", 401), ("a long enough password", 200)] {
        let change = json!({"current": current, "password": "another long password"});
        assert_eq!(
            call(Method::POST, "/v1/me/password", &cookie, &csrf, change)
                .await
                .status,
            status
        );
    }
    assert_eq!(
        call(Method::GET, "/v1/me", &other_cookie, "", Value::Null)
            .await
            .status,
        401
    );
    let (cookie, csrf) = sign_in(&gateway, "another long password").await;
    assert_eq!(
        call(
            Method::DELETE,
            "/v1/me/session",
            &cookie,
            &csrf,
            Value::Null
        )
        .await
        .status,
        204
    );
    assert_eq!(
        call(Method::GET, "/v1/me", &cookie, "", Value::Null)
            .await
            .status,
        401
    );
}
