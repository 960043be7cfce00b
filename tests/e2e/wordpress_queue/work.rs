//! A week on the site: an author writes, readers comment and search, and the admin answers.

use url::form_urlencoded::byte_serialize;

use super::editor::Editor;
use super::visitor::{open, sign_in, sign_out, wait_until};
use super::week::Week;
use crate::support::chromium::Chromium;

pub async fn carry_out(browser: &Chromium, week: &Week) {
    sign_in(browser, "author").await;
    let posts = write_posts(browser, week).await;
    correct_posts(browser, week, &posts).await;
    add_picture(browser, week, posts[0]).await;
    sign_out(browser).await;

    comment(browser, week, &posts).await;
    search(browser, week).await;

    sign_in(browser, "admin").await;
    reply(browser, week, &posts).await;
    change_profile(browser, week).await;
    change_settings(browser, week).await;
    sign_out(browser).await;
}

/// Writes each post in two sittings, and returns their ids.
async fn write_posts(browser: &Chromium, week: &Week) -> Vec<u64> {
    let mut ids = Vec::new();
    for post in &week.posts {
        let editor = Editor::new_post(browser, &post.title).await;
        for part in [&post.draft, &post.rest] {
            editor.paste(part).await;
            editor.save_draft().await;
        }
        ids.push(editor.publish().await);
    }
    ids
}

async fn correct_posts(browser: &Chromium, week: &Week, ids: &[u64]) {
    for (post, id) in week.posts.iter().zip(ids) {
        if let Some(correction) = &post.correction {
            let editor = Editor::reopen(browser, *id).await;
            editor.paste(correction).await;
            editor.update().await;
        }
    }
}

/// Adds a screenshot of the front page to a post.
async fn add_picture(browser: &Chromium, week: &Week, post: u64) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("front-page.png");
    open(browser, "/").await;
    std::fs::write(&file, browser.page.screenshot().await.unwrap()).unwrap();

    let editor = Editor::reopen(browser, post).await;
    editor.upload_picture(&file, &week.picture).await;
    editor.update().await;
}

async fn comment(browser: &Chromium, week: &Week, posts: &[u64]) {
    for (number, comment) in week.comments.iter().enumerate() {
        // Each is another reader.
        browser.page.delete_all_cookies().await.unwrap();
        open(browser, &format!("/?p={}", posts[number % posts.len()])).await;
        let email = format!("reader{number}@example.org");
        browser.fill("#author", &comment.name).await;
        browser.fill("#email", &email).await;
        browser.fill("#url", &comment.website).await;
        send_comment(browser, &comment.text).await;
    }
}

/// Opens the address that a search form would, since the theme has no form on most pages.
async fn search(browser: &Chromium, week: &Week) {
    for words in &week.searches {
        let encoded = String::from_iter(byte_serialize(words.as_bytes()));
        open(browser, &format!("/?s={encoded}")).await;
        browser.find("body.search").await;
    }
}

async fn reply(browser: &Chromium, week: &Week, posts: &[u64]) {
    for (text, post) in week.replies.iter().zip(posts) {
        open(browser, &format!("/?p={post}")).await;
        browser.click(".comment-reply-link").await;
        send_comment(browser, text).await;
    }
}

async fn send_comment(browser: &Chromium, text: &str) {
    browser.fill("#comment", text).await;
    browser.click("#submit").await;
    wait_until(browser, "location.hash.startsWith('#comment-')").await;
}

async fn change_profile(browser: &Chromium, week: &Week) {
    open(browser, "/wp-admin/profile.php").await;
    browser.fill("#url", &week.website).await;
    browser.fill("#description", &week.biography).await;
    browser.click("#submit").await;
    browser.sees("#message", "Profile updated").await;
}

async fn change_settings(browser: &Chromium, week: &Week) {
    open(browser, "/wp-admin/options-general.php").await;
    browser.fill("#blogdescription", &week.tagline).await;
    save_settings(browser).await;

    open(browser, "/wp-admin/options-discussion.php").await;
    browser.click("#default_ping_status").await;
    save_settings(browser).await;
}

async fn save_settings(browser: &Chromium) {
    browser.click("#submit").await;
    let notice = "#setting-error-settings_updated";
    browser.sees(notice, "Settings saved").await;
}
