//! What anyone does with a browser on the site.

use serde_json::Value;

use crate::support::cases::HOST;
use crate::support::chromium::Chromium;
use crate::support::eventually;

pub async fn open(browser: &Chromium, target: &str) {
    let address = format!("http://{HOST}{target}");
    browser.page.goto(&address).await.unwrap();
}

/// The value of an expression in the page.
pub async fn evaluate(browser: &Chromium, expression: &str) -> Value {
    let script = format!("return {expression}");
    browser.page.execute(&script, Vec::new()).await.unwrap()
}

/// Waits until an expression is true. It may fail meanwhile, as the page may be loading.
pub async fn wait_until(browser: &Chromium, expression: &str) {
    let script = format!("return {expression}");
    eventually(expression, async || {
        let answer = browser.page.execute(&script, Vec::new()).await;
        answer.is_ok_and(|value| value == true)
    })
    .await;
}

pub async fn sign_in(browser: &Chromium, user: &str) {
    open(browser, "/wp-login.php").await;
    // The page moves the focus after a moment, which would split what is being typed.
    wait_until(browser, "document.activeElement.id == 'user_login'").await;
    browser.fill("#user_login", user).await;
    browser.fill("#user_pass", "test").await;
    browser.click("#wp-submit").await;
    browser.find("#wpadminbar").await;
}

pub async fn sign_out(browser: &Chromium) {
    let link = browser.find("#wp-admin-bar-logout a").await;
    let address = link.attr("href").await.unwrap().unwrap();
    browser.page.goto(&address).await.unwrap();
    browser.find("#loginform").await;
}
