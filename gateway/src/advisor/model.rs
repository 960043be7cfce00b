//! OpenAI-compatible chat completions, with a JSON Schema for the reply.

use anyhow::{Context, Result, ensure};
use sentinelsandbox_connectors::delivery::Transport;
use serde_json::{Value, json};

use super::prompts::Prompt;
use crate::settings::Settings;
use crate::support::http_client::HttpClient;

const MOST_TOKENS: u32 = 400;
const LONGEST_REPLY: usize = 16 << 10;

/// A model behind an OpenAI-compatible API.
pub struct ChatModel {
    pub name: String,
    url: String,
    key: Option<String>,
    client: HttpClient,
}

impl ChatModel {
    /// The model that the settings name.
    pub fn new(settings: &Settings) -> Result<Self> {
        let needed = "the advisor has no default address or model; set SENTINEL_AI_BASE_URL and SENTINEL_AI_MODEL";
        let url = settings.ai_base_url.as_ref().context(needed)?;
        let name = settings.ai_model.clone().context(needed)?;
        // A plain HTTP address is a server close by, which the proxy for deliveries would not
        // reach.
        let client = if url.scheme() == "http" {
            HttpClient::plain()?
        } else {
            HttpClient::new(None, settings.outbound_proxy.as_ref())?
        };
        Ok(Self {
            name,
            url: format!("{}/chat/completions", url.as_str().trim_end_matches('/')),
            key: settings.ai_api_key.clone(),
            client: client.waiting_up_to(settings.ai_timeout.0),
        })
    }

    /// The request's body, which is all that the model is told.
    pub fn request(&self, prompt: &Prompt) -> String {
        let Prompt {
            instructions,
            material,
            schema,
        } = prompt;
        json!({
            "model": self.name,
            "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": material.to_string()}],
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}},
            "max_completion_tokens": MOST_TOKENS,
        })
        .to_string()
    }

    /// Sends a request, and returns the text of the reply. An error is in our own words, since a
    /// server's may hold anything.
    pub async fn complete(&self, body: String) -> Result<String> {
        let mut request = http::Request::post(&self.url).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let reply = self.client.send(request.body(body.into_bytes())?).await?;
        ensure!(
            reply.status().is_success(),
            "it answered {}",
            reply.status()
        );
        let completion: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let text = completion["choices"][0]["message"]["content"]
            .as_str()
            .context("its answer is no chat completion")?;
        ensure!(text.len() <= LONGEST_REPLY, "its answer is too long");
        Ok(text.to_owned())
    }
}
