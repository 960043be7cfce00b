//! Bulk work and suppressions, in real Chromium.

use super::{ATTACK, DOUBTFUL, Team, alert, with};
use crate::console::first_admin;
use crate::support::chromium::Chromium;

const ENTER: &str = "\u{e007}";

fn tick(id: &str) -> String {
    format!(".tick [value='{id}']")
}

#[tokio::test]
async fn an_analyst_works_on_a_selection_a_campaign_and_a_search() {
    let Some(browser) = Chromium::start().await else {
        return;
    };
    let mut team = Team::new();
    first_admin(&browser, &mut team.gateway).await;
    let from = |source: &str, id: &str, value| with(alert(id, "q", value), "source_ip", source);
    let flood = (0..60).map(|n| from("192.0.2.1", &format!("flood {n}"), DOUBTFUL));
    let singles = [
        from("192.0.2.2", "one", ATTACK),
        from("192.0.2.3", "two", ATTACK),
    ];
    let ids = team
        .judge(&Vec::from_iter(singles.into_iter().chain(flood)))
        .await;

    browser.click("nav [href='/jobs']").await;
    browser.sees("#jobs", "60 alerts").await;
    assert!(!browser.find("#bulk").await.is_displayed().await.unwrap());
    browser.click(&tick(&ids[0])).await;
    browser.click(&tick(&ids[1])).await;
    // A new alert takes no tick away, and Enter does nothing.
    team.judge(&[from("192.0.2.4", "three", ATTACK)]).await;
    browser
        .fill("#bulk [name=note]", &format!("mine{ENTER}"))
        .await;
    browser.click("#bulk [value=assign]").await;
    browser.sees("#toast", "Changed 2, skipped 0").await;
    assert_eq!(team.listed("owner=ann&triage=open").await, ["two", "one"]);

    browser.click(".tick [name=campaigns]").await;
    browser.click("#bulk [value=close]").await;
    browser.sees("#toast", "Changed 60, skipped 0").await;
    assert!(!browser.text("#jobs").await.contains("campaign"));

    // A search has more than one page.
    browser.click("[aria-label=Triage] a:nth-child(2)").await;
    browser.sees("#jobs", "60 alerts").await;
    browser.fill("[name=q]", &format!("flood{ENTER}")).await;
    browser.sees("#jobs", "Next page").await;
    browser.click("[data-tick-all]").await;
    browser.click("#bulk [name=all]").await;
    browser.click("#bulk [value=overrule]").await;
    browser.sees("#bulk output", "ive a reason").await;
    browser
        .fill("#bulk [name=note]", "it worked in staging")
        .await;
    browser.click("#bulk [value=overrule]").await;
    browser.sees("#toast", "Changed 60, skipped 0").await;
    assert_eq!(team.get("/v1/overview").await["open"]["high"], 63);
}

#[tokio::test]
async fn an_analyst_previews_and_adds_a_suppression_from_a_job() {
    let Some(browser) = Chromium::start().await else {
        return;
    };
    let mut team = Team::new();
    first_admin(&browser, &mut team.gateway).await;
    let ids = team
        .judge(&[alert("a", "text", ATTACK), alert("bb", "text", DOUBTFUL)])
        .await;

    let page = format!("{}/jobs/{}", team.gateway.url, ids[1]);
    browser.page.goto(&page).await.unwrap();
    browser.sees("#rules", "942430").await;
    browser.fill("#work [name=note]", "a tutorial").await;
    browser.click("#work [value=close]").await;
    browser.sees("#triage", "closed").await;
    browser.sees("#facts", "a tutorial").await;

    browser.click("#work a").await;
    browser
        .fill("#add [name=reason]", &format!("tutorials{ENTER}"))
        .await;
    browser
        .sees("#add output", "it would have hidden 2. Still open: 1.")
        .await;
    browser
        .sees("#add output", "Reproduced attacks among them: 1")
        .await;
    assert_eq!(team.listed("triage=open").await, ["a"]);
    browser.click("#suppress").await;
    browser.sees("#suppressions", "tutorials").await;
    assert_eq!(team.listed("triage=suppressed").await, ["a"]);
}
