//! The block editor.

use std::path::Path;

use super::visitor::{evaluate, open, wait_until};
use crate::support::chromium::Chromium;

const TITLE: &str = ".editor-post-title";
const POST: &str = "wp.data.select('core/editor')";
const INSERT: &str = "wp.data.dispatch('core/block-editor').insertBlocks";

pub struct Editor<'a>(&'a Chromium);

impl<'a> Editor<'a> {
    pub async fn new_post(browser: &'a Chromium, title: &str) -> Self {
        let editor = Self::at(browser, "/wp-admin/post-new.php").await;
        browser.find(TITLE).await.send_keys(title).await.unwrap();
        editor
    }

    pub async fn reopen(browser: &'a Chromium, post: u64) -> Self {
        let target = format!("/wp-admin/post.php?post={post}&action=edit");
        Self::at(browser, &target).await
    }

    async fn at(browser: &'a Chromium, target: &str) -> Self {
        open(browser, target).await;
        browser.find(TITLE).await;
        let has_guide = "wp.data.select('core/edit-post').isFeatureActive('welcomeGuide')";
        if evaluate(browser, has_guide).await == true {
            let close = ".edit-post-welcome-guide .components-modal__header button";
            browser.click(close).await;
        }
        Self(browser)
    }

    /// Adds Markdown through the editor's own handler of pastes, since typing it would take minutes.
    pub async fn paste(&self, markdown: &str) {
        let script = format!(
            "{INSERT}(wp.blocks.pasteHandler({{plainText: arguments[0], mode: 'BLOCKS'}}))"
        );
        let pasted = self.0.page.execute(&script, vec![markdown.into()]).await;
        pasted.unwrap();
    }

    pub async fn upload_picture(&self, file: &Path, caption: &str) {
        let add_block = format!("void {INSERT}(wp.blocks.createBlock('core/image'))");
        evaluate(self.0, &add_block).await;
        let chooser = self.0.find(".wp-block-image input[type=file]").await;
        chooser.send_keys(file.to_str().unwrap()).await.unwrap();
        self.0.find(".wp-block-image img[src*=uploads]").await;
        let field = self.0.find(".wp-block-image figcaption").await;
        field.send_keys(caption).await.unwrap();
    }

    pub async fn save_draft(&self) {
        self.save_with(".editor-post-save-draft").await;
    }

    pub async fn update(&self) {
        self.save_with(".editor-post-publish-button").await;
    }

    /// Publishes the post, and returns its id.
    pub async fn publish(&self) -> u64 {
        self.0.click(".editor-post-publish-panel__toggle").await;
        let confirm = ".editor-post-publish-panel .editor-post-publish-button";
        self.0.click(confirm).await;
        self.0.find(".post-publish-panel__postpublish").await;
        let id = evaluate(self.0, &format!("{POST}.getCurrentPostId()")).await;
        id.as_u64().unwrap()
    }

    async fn save_with(&self, button: &str) {
        self.0.click(button).await;
        let is_saved = format!("!{POST}.isEditedPostDirty() && !{POST}.isSavingPost()");
        wait_until(self.0, &is_saved).await;
    }
}
