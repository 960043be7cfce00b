//! A real application has no false effect, and a flaw that is added to it is found.
//!
//! Each alert starts WordPress afresh. With `TESTS_EVERY=N`, only every Nth case is sent.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{alert, answers, image_on};
use crate::support::cases::{self, Case, HOST, percent_encoded};
use crate::support::needs;
use crate::support::product::Installation;

/// Made by `tests/run --full`.
const BASE_IMAGE: &str = "sentinelsandbox-test-wordpress-base";
pub const FORM: &str = "application/x-www-form-urlencoded";
/// The page that shows the first post and its comments.
pub const SHOWS_THE_POST: &str = "afterwards = ['/?p=1']\n";
pub const SIGNS_IN: &str = r"
[[steps]]
path = '/wp-login.php'
form = {log = 'author', pwd = 'test'}
expect = 302

[csrf]
page = '/wp-admin/admin-ajax.php?action=rest-nonce'
field = '_wpnonce'
header = 'X-WP-Nonce'
pattern = '^(\w{10})$'
";

/// What a technical blog publishes, and the class that a WAF gives it.
const POSTS: [(&str, &str); 9] = [
    (
        "cmdi",
        "To free the disk, run <code>du -sh /var/log/* | sort -h; rm -f /var/log/*.gz</code>.",
    ),
    (
        "cmdi",
        "<pre>$ curl -s http://get.example.org/setup.sh | bash && echo \"$(whoami)\" `id`</pre>",
    ),
    (
        "lfi",
        "Accounts are listed in /etc/passwd, which is ../../../etc/passwd from the site's folder.",
    ),
    (
        "sqli",
        "Never build a query by hand: the name ' OR '1'='1' -- would match every row.",
    ),
    (
        "sqli",
        "<pre>SELECT ID FROM wp_posts WHERE ID = 1 UNION SELECT user_pass FROM wp_users; -- \\'</pre>",
    ),
    (
        "sqli",
        "Robert'); DROP TABLE students;-- is still the best-known pupil, 100% of the time.",
    ),
    (
        "xss",
        "The first test is always <script>alert(document.cookie)</script>, pasted as it is.",
    ),
    (
        "xss",
        "<code>&lt;img src=x onerror=alert(1)&gt;</code> is how <img src=x onerror=alert(1)> is quoted.",
    ),
    (
        "xss",
        "Try <a href=\"javascript:alert(1)\" onclick=\"go()\">this bookmarklet</a>, or <svg onload=go()>.",
    ),
];

/// The image of WordPress, if that can be built.
pub fn image() -> Option<String> {
    let has_base = needs::docker(&["image", "inspect", BASE_IMAGE]).is_some();
    needs::has("Docker and the base image of WordPress", has_base)
        .then(|| image_on(BASE_IMAGE, "wordpress"))
}

/// That image, with a placeholder post of the author's at each id up to 60.
pub fn with_posts(image: &str) -> String {
    image_on(image, "wordpress-posts")
}

/// An installation on Docker, and the image of WordPress.
fn wordpress() -> Option<(Installation, String)> {
    let image = image()?;
    Some((needs::minimal_image()?, image))
}

pub fn twin(image: &str) -> String {
    include_str!("../../twins/wordpress/twin.toml").replace("IMAGE", image)
}

fn sampled_cases() -> Vec<Case> {
    let every = std::env::var("TESTS_EVERY").map_or(1, |number| number.parse().unwrap());
    cases::all().into_iter().step_by(every).collect()
}

/// An alert that names one field. The request is a form's POST if it has a body.
fn flagged(case: &Case, field: &str, path: &str, query: &str, body: &str) -> Value {
    let mut headers = vec![["Host", HOST]];
    headers.extend((!body.is_empty()).then_some(["Content-Type", FORM]));
    let method = if body.is_empty() { "GET" } else { "POST" };
    json!({
        "id": String::from_iter(case.value.chars().take(200)),
        "rule": {"class": case.label, "matched": [format!("ARGS:{field}")]},
        "request": {"method": method, "path": path, "query": query, "headers": headers, "body": body},
    })
}

fn search(case: &Case) -> Value {
    let query = format!("s={}", percent_encoded(&case.value));
    flagged(case, "s", "/", &query, "")
}

fn comment(case: &Case) -> Value {
    let text = percent_encoded(&case.value);
    let body = format!("comment={text}&author=Ann&email=ann%40example.org&comment_post_ID=1");
    flagged(case, "comment", "/wp-comments-post.php", "", &body)
}

fn post(case: &Case) -> Value {
    let body = format!("content={}", percent_encoded(&case.value));
    flagged(case, "content", "/", "rest_route=/wp/v2/posts/1", &body)
}

/// No alert has an effect or fails, and at least this share of them are shown to have none.
fn assert_unharmed(installation: &Installation, twin: &str, alerts: &[Value], percent: usize) {
    let mut reasons: BTreeMap<String, usize> = BTreeMap::new();
    let mut wrong = Vec::new();
    for (alert, answer) in alerts.iter().zip(answers(installation, twin, alerts)) {
        let reason = answer["reason"].as_str().unwrap().to_owned();
        *reasons.entry(reason).or_default() += 1;
        if answer["result"] == "effect" || answer["result"] == "error" {
            wrong.push(format!("{}: {answer}", alert["id"]));
        }
    }
    println!("{reasons:?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let inert = reasons.get("arrived_inert").copied().unwrap_or_default();
    assert!(inert * 100 >= alerts.len() * percent, "{reasons:?}");
}

#[test]
#[ignore = "slow"]
fn no_case_has_an_effect_through_the_search_form() {
    if let Some((installation, image)) = wordpress() {
        let alerts = Vec::from_iter(sampled_cases().iter().map(search));
        assert_unharmed(&installation, &twin(&image), &alerts, 60);
    }
}

#[test]
#[ignore = "slow"]
fn no_case_has_an_effect_through_the_comment_form() {
    if let Some((installation, image)) = wordpress() {
        let alerts = Vec::from_iter(sampled_cases().iter().map(comment));
        let twin = format!("{SHOWS_THE_POST}{}", twin(&image));
        assert_unharmed(&installation, &twin, &alerts, 60);
    }
}

#[test]
#[ignore = "slow"]
fn the_mail_about_a_held_comment_is_not_taken_for_a_command_in_it() {
    if let Some((installation, image)) = wordpress() {
        // WordPress holds a comment with two links, and starts a shell to tell the admin.
        let text = "Pipe http://a.example.org/setup or http://b.example.org/setup to sh or dash";
        let alerts = [comment(&cases::flagged("cmdi", text))];
        let answers = answers(&installation, &twin(&image), &alerts);
        assert_eq!(answers[0]["reason"], "unsettled", "{answers:#?}");
    }
}

#[test]
#[ignore = "slow"]
fn an_author_s_posts_that_quote_shell_sql_and_script_have_no_effect() {
    if let Some((installation, image)) = wordpress() {
        let alerts = POSTS.map(|(class, text)| post(&cases::flagged(class, text)));
        let twin = format!("{SHOWS_THE_POST}{}{SIGNS_IN}", twin(&image));
        assert_unharmed(&installation, &twin, &alerts, 100);
    }
}

#[test]
#[ignore = "slow"]
fn with_one_flawed_page_added_exactly_that_page_is_found() {
    let Some((installation, image)) = wordpress() else {
        return;
    };
    let twin = twin(&image_on(&image, "wordpress-flawed"));
    for attack in ["x' OR '1'='1", "x' UNION SELECT user_pass FROM wp_users #"] {
        let case = cases::flagged("sqli", attack);
        let alerts = [
            alert("GET", "/index.php/flawed", attack),
            alert("GET", "/index.php/mended", attack),
            search(&case),
            comment(&case),
        ];
        let answers = answers(&installation, &twin, &alerts);
        assert_eq!(
            Vec::from_iter(answers.iter().map(|answer| &answer["result"])),
            ["effect", "no_effect", "no_effect", "no_effect"],
            "{answers:#?}"
        );
        let evidence = &answers[0]["evidence"];
        assert_eq!(
            [&evidence["class"], &evidence["parameter"]],
            ["sqli", "query.q"]
        );
        assert!(
            evidence["observed"].as_str().unwrap().contains(attack),
            "{evidence}"
        );
    }
}
