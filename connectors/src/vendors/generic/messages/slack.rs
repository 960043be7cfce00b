//! The `slack` destination: Block Kit, posted to an incoming webhook.

use serde_json::{Value, json};

use super::message::Message;
use super::poster::{Layout, Poster};
use crate::delivery::DestinationKind;

pub const KIND: DestinationKind = DestinationKind {
    name: "slack",
    main_settings: &["url"],
    build: |settings| Poster::build(settings, Slack),
};

/// The most characters that Slack takes in a header.
const LONGEST_HEADER: usize = 150;

struct Slack;

impl Layout for Slack {
    const SERVICE: &str = "Slack";

    fn body(&self, message: &Message, _: usize) -> Value {
        let title: String = message.title.chars().take(LONGEST_HEADER).collect();
        let mut blocks = vec![json!({"type": "header", "text": plain(&title)})];
        for paragraph in &message.paragraphs {
            blocks.push(json!({"type": "section", "text": plain(paragraph)}));
        }
        if let Some(link) = message.lead.link() {
            let link = link.replace('&', "&amp;").replace('|', "%7C");
            let text = json!({"type": "mrkdwn", "text": format!("<{link}|Open the job>")});
            blocks.push(json!({"type": "section", "text": text}));
        }
        blocks.push(json!({"type": "context", "elements": [plain(&message.small_print)]}));
        // The sender chose the host's name, so Slack must not fetch it for a preview.
        json!({"text": title, "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
    }
}

/// Text in which Slack reads no markup, mention or link.
fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}
