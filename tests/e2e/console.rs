//! The console, in real Chromium.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::cases::{self, flagged, percent_encoded};
use crate::support::chromium::Chromium;
use crate::support::http::send;
use crate::support::product::{Connector, Installation, Server};

const ENTER: &str = "\u{e007}";

pub async fn first_admin(browser: &Chromium, gateway: &mut Server) {
    browser
        .page
        .goto(&gateway.first_admin_link())
        .await
        .unwrap();
    browser.fill("[name=name]", "ann").await;
    browser
        .fill("[name=password]", &format!("a long enough password{ENTER}"))
        .await;
    browser.sees("h1", "Overview").await;
}

#[tokio::test]
async fn an_admin_goes_from_first_login_to_a_live_verdict_a_replay_and_new_retention() {
    let Some(browser) = Chromium::start().await else {
        return;
    };
    let installation = Installation::embedded();
    let mut gateway = installation.serve();
    first_admin(&browser, &mut gateway).await;

    browser.find("body").await.send_keys("gc").await.unwrap();
    browser.fill("#add [name=name]", "waf").await;
    browser
        .find("#add [name=kind]")
        .await
        .select_by_label("generic")
        .await
        .unwrap();
    browser.click("#add button").await;
    browser.sees("#add output", "whsec_").await;
    let path = browser
        .text("[data-field=url]")
        .await
        .replace(&gateway.url, "");
    let connector = Connector {
        path,
        secret: browser.text("[data-field=secret]").await,
    };

    browser.click("nav [href='/jobs']").await;
    browser.sees("#connection", "Live").await;
    browser
        .page
        .execute("window.neverReloaded = true", Vec::new())
        .await
        .unwrap();
    let id = gateway
        .post(&connector, &flagged("sqli", "1' OR '1'='1").alert())
        .await
        .job_ids()
        .remove(0);
    browser.sees("#jobs", "Reproduced").await;
    assert_eq!(
        browser
            .page
            .execute("return window.neverReloaded", Vec::new())
            .await
            .unwrap(),
        true
    );

    browser.find("body").await.send_keys("j").await.unwrap();
    browser
        .page
        .active_element()
        .await
        .unwrap()
        .send_keys(ENTER)
        .await
        .unwrap();
    browser.sees(".inputs mark", "1' OR '1'='1").await;
    browser.sees("#finding", "Patched control").await;
    browser.click("#raw summary").await;
    browser
        .fill("#raw [name=reason]", &format!("ticket 7{ENTER}"))
        .await;
    browser.sees("#raw output", "q=1%27%20OR").await;
    browser.sees("#facts", "ticket 7").await;
    browser.click("#replay").await;
    browser.sees("#facts", "Queued as a replay").await;
    browser.sees("#finding", "Reproduced").await;

    browser.click("nav [href='/retention']").await;
    browser
        .fill("#retention [name=raw]", &format!("soon{ENTER}"))
        .await;
    browser.sees("#retention output", "write a time like").await;
    browser
        .fill("#retention [name=raw]", &format!("0s{ENTER}"))
        .await;
    browser
        .sees("#retention output", "would delete 1 raw alerts")
        .await;
    browser.click("#retention .primary").await;
    browser.sees("#toast", "Done").await;
    send(gateway.as_admin(Method::POST, "/v1/retention/sweep")).await;
    assert_eq!(gateway.job(&id).await["raw_available"], false);

    browser
        .page
        .goto(&format!("{}/connectors/waf", gateway.url))
        .await
        .unwrap();
    browser
        .fill(
            "details[open] [name='destination.secret']",
            &connector.secret,
        )
        .await;
    browser
        .fill(
            "details[open] [name='destination.url']",
            &format!("http://127.0.0.1:9/verdicts{ENTER}"),
        )
        .await;
    browser
        .sees("#health", "webhook at http://127.0.0.1:9")
        .await;
    browser
        .fill("[name=silent_after]", &format!("1ms{ENTER}"))
        .await;
    browser.sees("#health", "Silent for over").await;

    browser.click("nav [href='/account']").await;
    browser.click("[data-send^=DELETE] button").await;
    browser.sees("h1", "Sign in").await;
    browser
        .page
        .goto(&format!("{}/audit?action=raw_viewed", gateway.url))
        .await
        .unwrap();
    browser.fill("[name=name]", "ann").await;
    browser
        .fill("[name=password]", &format!("a long enough password{ENTER}"))
        .await;
    browser
        .sees("tbody", &format!("user:ann\traw_viewed\t{id}"))
        .await;
}

/// The content policy would stop an injected script even if escaping failed, so this looks for the markup itself.
const FOREIGN_MARKUP: &str = r#"
    const ours = "html head meta title link script body noscript a nav img kbd p span small main header h1 h2 h3 div b svg path g rect section \
        table thead tbody tr th td form input select option button output template label fieldset legend textarea details summary \
        dl dt dd pre code mark bdi br";
    const isForeign = (node) =>
        !ours.split(" ").includes(node.localName) ||
        node.getAttributeNames().some((name) => /^(on|style$|srcdoc$|formaction$)/.test(name)) ||
        !/^($|[?#]|\/(?!\/))/.test(node.getAttribute("href") ?? "") ||
        (node.matches("script, img") && !node.getAttribute("src")?.startsWith("/assets/"));
    return [...document.querySelectorAll("*")].filter(isForeign).map((node) => node.outerHTML.slice(0, 200));
"#;

fn everywhere(payload: &str, number: usize) -> Value {
    let query = format!("q={0}&{0}=1", percent_encoded(payload));
    let request = json!({"method": payload, "path": format!("/{payload}"), "query": query, "headers": [["Host", payload]], "body": ""});
    let rule = json!({"id": payload, "name": payload, "class": "xss", "matched": [format!("ARGS:{payload}")]});
    json!({"id": format!("{payload} {number}"), "time": payload, "source_ip": payload, "rule": rule, "request": request})
}

#[tokio::test]
async fn no_xss_case_becomes_markup_on_any_page() {
    let Some(browser) = Chromium::start().await else {
        return;
    };
    let installation = Installation::embedded();
    let connector = installation.add_connector("waf", "generic", &[]);
    let mut gateway = installation.serve();
    first_admin(&browser, &mut gateway).await;

    let payloads: Vec<_> = cases::all()
        .into_iter()
        .filter(|case| case.group == "xss" && !case.value.contains('\0'))
        .map(|case| case.value)
        .collect();
    assert!(payloads.len() > 30);
    let alerts = payloads
        .iter()
        .enumerate()
        .map(|(number, payload)| everywhere(payload, number));
    let ids = gateway.post(&connector, &alerts.collect()).await.job_ids();
    let all_at_once = payloads.join(" ");
    let mut pages: Vec<_> = [
        "/",
        "/jobs?limit=500",
        "/jobs?view=each&limit=500",
        "/jobs?view=each&triage=closed",
        "/suppressions",
        "/tuning",
        "/connectors",
        "/connectors/waf",
        "/twins",
        "/mirrors",
    ]
    .map(str::to_owned)
    .into();
    pages.extend(
        [
            "/submit",
            "/policy",
            "/retention",
            "/access",
            "/audit",
            "/account",
        ]
        .map(str::to_owned),
    );
    for (id, payload) in ids.iter().zip(&payloads) {
        gateway.job_when(id, "/state", "done").await;
        // As cleared, each has a row on the tuning page too.
        let overruling = json!({"verdict": crate::support::CLEARED, "reason": payload}).to_string();
        assert_eq!(
            send(
                gateway
                    .as_admin(Method::POST, &format!("/v1/jobs/{id}/overrule"))
                    .body(overruling)
            )
            .await
            .status,
            200
        );
        pages.push(format!("/jobs/{id}"));
    }
    pages.push(format!("/suppressions?like={}", ids[0]));
    let text = payloads[0].trim();
    let suppression = json!({
        "host": text, "route": format!("/{text}"), "parameters": [text], "rules": [text],
        "reason": text, "expires_in": "1h",
    });
    let request = gateway.as_admin(Method::POST, "/v1/suppressions");
    assert_eq!(
        send(request.body(suppression.to_string())).await.status,
        201
    );
    let reflected = percent_encoded(&all_at_once);
    pages.extend(
        [
            "/jobs?q=",
            "/jobs?class=",
            "/jobs?rule=",
            "/jobs?campaign=",
            "/jobs?since=",
            "/audit?actor=",
        ]
        .map(|page| format!("{page}{reflected}")),
    );
    pages.push(format!(
        "/sign-in?next=/{}",
        percent_encoded(
            &payloads
                .concat()
                .replace(|c: char| !c.is_ascii_graphic() || c == '\\', "")
        )
    ));
    let comment = all_at_once.replace(char::is_control, " ");
    let mirror = format!(
        "# {comment}\nversion = 1\nname = 'm'\n[[routes]]\nhost = 'a.example'\nmethod = 'GET'\npath = '/'\n"
    );
    assert_eq!(
        send(
            gateway
                .as_admin(Method::POST, "/v1/mirrors")
                .body(json!({"toml": mirror}).to_string())
        )
        .await
        .status,
        200
    );
    installation.set("waf", &json!({"field_map": {"path": all_at_once}}));

    let foreign = async || {
        browser
            .page
            .execute(FOREIGN_MARKUP, Vec::new())
            .await
            .unwrap()
    };
    for page in pages {
        browser
            .page
            .goto(&format!("{}{page}", gateway.url))
            .await
            .unwrap();
        assert_eq!(foreign().await, json!([]), "{page}");
        assert!(
            browser.text(".brand").await.contains("SentinelSandbox"),
            "{page}"
        );
    }
    browser
        .page
        .goto(&format!("{}/jobs/{}", gateway.url, ids[0]))
        .await
        .unwrap();
    browser.sees("#facts", payloads[0].trim()).await;
    browser.click("#raw summary").await;
    browser
        .fill("#raw [name=reason]", &format!("a test{ENTER}"))
        .await;
    browser.sees("#raw output", "source_ip").await;
    assert_eq!(foreign().await, json!([]));

    let markup_from_text = "try { document.body.innerHTML = '<img src=x>'; return 'allowed' } catch { return 'refused' }";
    assert_eq!(
        browser
            .page
            .execute(markup_from_text, Vec::new())
            .await
            .unwrap(),
        "refused"
    );
    browser
        .page
        .execute(
            "document.body.append(document.createElement('img'))",
            Vec::new(),
        )
        .await
        .unwrap();
    assert_eq!(foreign().await, json!(["<img>"]));
}
