//! Single sign-on against a real provider: Debian's Glewlwyd.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use super::{cookie_of, unredirected, visit};
use crate::authentication::openssl;
use crate::support::http::{Answer, send};
use crate::support::product::{Background, Installation};
use crate::support::{eventually, free_address, needs};

const SCHEMA: &str = "/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3";
/// The password that a new database gives its admin. The test's users have it too.
const PASSWORD: &str = "password";

struct Glewlwyd {
    api: String,
    _process: Background,
}

impl Glewlwyd {
    async fn start(installation: &Installation) -> Self {
        let (address, folder) = (free_address(), installation.path(""));
        let mut sqlite = Command::new("sqlite3");
        sqlite
            .arg(folder.join("users.db"))
            .stdin(File::open(SCHEMA).unwrap());
        assert!(sqlite.status().unwrap().success());
        let settings = format!(
            r#"port={}; bind_address="127.0.0.1"; external_url="http://{address}"; api_prefix="api";
            login_url="login.html"; log_mode="console"; cookie_secure=0; hash_algorithm="SHA512";
            user_module_path="/usr/lib/glewlwyd/user"; client_module_path="/usr/lib/glewlwyd/client";
            user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"; plugin_module_path="/usr/lib/glewlwyd/plugin";
            database={{type="sqlite3"; path="users.db";}};"#,
            address.port()
        );
        fs::write(folder.join("glewlwyd.conf"), settings).unwrap();
        let mut server = Command::new("glewlwyd");
        server
            .args(["--config-file", "glewlwyd.conf"])
            .current_dir(folder)
            .stdout(Stdio::null());
        let process = Background::start(&mut server);
        eventually("Glewlwyd listens", async || {
            TcpStream::connect(address).is_ok()
        })
        .await;
        Self {
            api: format!("http://{address}/api"),
            _process: process,
        }
    }

    async fn call(&self, session: &str, method: Method, path: &str, body: Value) -> Answer {
        let request = unredirected()
            .request(method, format!("{}{path}", self.api))
            .header("cookie", session)
            .header("content-type", "application/json");
        let answer = send(request.body(body.to_string())).await;
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer
    }

    async fn session_of(&self, user: &str) -> String {
        let credentials = json!({"username": user, "password": PASSWORD});
        cookie_of(&self.call("", Method::POST, "/auth", credentials).await)
    }

    /// Makes it an OpenID provider with one client and two users.
    async fn set_up(&self, installation: &Installation, callback: &str) {
        let private_key = openssl(installation, "genrsa 2048");
        fs::write(installation.path("key.pem"), &private_key).unwrap();
        let provider = json!({
            "iss": format!("{}/oidc", self.api), "jwt-type": "rsa", "jwt-key-size": "256", "jwks-show": true,
            "key": private_key, "cert": openssl(installation, "rsa -in key.pem -pubout"),
            "access-token-duration": 600, "refresh-token-duration": 600, "code-duration": 600,
            "auth-type-code-enabled": true, "pkce-allowed": true, "pkce-required": true,
            "allowed-scope": ["openid"],
            "claims": [{"name": "groups", "user-property": "user-code", "type": "string", "mandatory": true}],
        });
        let client = json!({
            "client_id": "console", "confidential": true, "password": "hush", "redirect_uri": [callback], "enabled": true,
            "authorization_type": ["code"], "token_endpoint_auth_method": ["client_secret_basic"], "scope": [],
        });
        let user = |name, group| json!({"username": name, "user-code": group, "password": PASSWORD, "scope": ["openid"], "enabled": true});
        let admin = self.session_of("admin").await;
        for (path, body) in [
            (
                "/mod/plugin",
                json!({"module": "oidc", "name": "oidc", "parameters": provider}),
            ),
            ("/client", client),
            ("/user", user("analyst", "soc")),
            ("/user", user("stranger", "sales")),
        ] {
            self.call(&admin, Method::POST, path, body).await;
        }
    }
}

#[tokio::test]
#[ignore = "slow"]
async fn a_real_provider_signs_in_a_listed_user_and_no_other() {
    let has_tools = needs::program("sqlite3", "--version") && needs::program("openssl", "version");
    if !(has_tools && needs::has("Glewlwyd", fs::exists(SCHEMA).unwrap())) {
        return;
    }
    let installation = Installation::embedded();
    let provider = Glewlwyd::start(&installation).await;
    let installation = installation
        .with("SENTINEL_OIDC__ISSUER", &format!("{}/oidc", provider.api))
        .with("SENTINEL_OIDC__CLIENT_ID", "console")
        .with("SENTINEL_OIDC__CLIENT_SECRET", "hush")
        .with("SENTINEL_OIDC__ANALYSTS", "soc");
    let gateway = installation.serve();
    provider
        .set_up(&installation, &format!("{}/sso/callback", gateway.url))
        .await;

    let sign_in = async |user: &str| {
        let session = provider.session_of(user).await;
        let consent = json!({"scope": "openid"});
        provider
            .call(&session, Method::PUT, "/auth/grant/console", consent)
            .await;
        let started = visit(&gateway, "/sso/start", "").await;
        // Its sign-in page adds this parameter when the user goes on.
        let onward = format!("{}&g_continue", started.header("location"));
        let granted = send(unredirected().get(onward).header("cookie", session)).await;
        let callback = granted
            .header("location")
            .strip_prefix(&gateway.url)
            .unwrap();
        visit(&gateway, callback, &cookie_of(&started)).await
    };
    let admitted = sign_in("analyst").await;
    assert_eq!(admitted.status, 303, "{}", installation.log());
    let me = visit(&gateway, "/v1/me", &cookie_of(&admitted)).await;
    assert_eq!(me.body["role"], "analyst");
    assert_eq!(sign_in("stranger").await.status, 401);
}
