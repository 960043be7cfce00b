//! The `teams` destination: an Adaptive Card, posted to a workflow's webhook.

use serde_json::{Value, json};

use super::message::Message;
use super::poster::{Layout, Poster};
use crate::delivery::DestinationKind;

pub const KIND: DestinationKind = DestinationKind {
    name: "teams",
    main_settings: &["url"],
    build: |settings| Poster::build(settings, Teams),
};

struct Teams;

impl Layout for Teams {
    const SERVICE: &str = "Microsoft Teams";

    fn body(&self, message: &Message, _: usize) -> Value {
        let title = json!({"text": message.title, "weight": "Bolder", "size": "Medium"});
        let mut body = vec![plain(title)];
        for paragraph in &message.paragraphs {
            body.push(plain(json!({"text": paragraph})));
        }
        let small_print = json!({"text": message.small_print, "isSubtle": true, "size": "Small"});
        body.push(plain(small_print));
        let open = |link| json!({"type": "Action.OpenUrl", "title": "Open the job", "url": link});
        let card = json!({
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": body,
            "actions": Vec::from_iter(message.lead.link().map(open)),
        });
        let kind = "application/vnd.microsoft.card.adaptive";
        let attachment = json!({"contentType": kind, "contentUrl": null, "content": card});
        json!({"type": "message", "attachments": [attachment]})
    }
}

/// A paragraph of one run of text. Unlike a text block, a run is not read as Markdown.
fn plain(mut run: Value) -> Value {
    run["type"] = json!("TextRun");
    json!({"type": "RichTextBlock", "inlines": [run]})
}
