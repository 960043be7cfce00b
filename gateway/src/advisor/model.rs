//! OpenAI-compatible chat completions, with a JSON Schema for the reply.

use anyhow::{Context, Result, bail, ensure};
use sentinelsandbox_connectors::delivery::Transport;
use serde_json::{Value, json};

use super::prompts::Prompt;
use crate::settings::Settings;
use crate::support::http_client::HttpClient;
use crate::support::tls::Trust;

const LONGEST_REPLY: usize = 16 << 10;
const LONGEST_ERROR_CODE: usize = 60;
/// The keywords that some services refuse in a strict schema. Each reply is checked here instead.
const LIMIT_KEYWORDS: [&str; 7] = [
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "minimum",
    "maximum",
];

/// A model behind an OpenAI-compatible API.
pub struct ChatModel {
    pub name: String,
    url: String,
    key: Option<String>,
    most_tokens: u32,
    reasoning_effort: Option<String>,
    client: HttpClient,
}

impl ChatModel {
    /// The model that the settings name.
    pub fn new(settings: &Settings) -> Result<Self> {
        let needed = "the advisor has no default address or model; set SENTINEL_AI_BASE_URL and SENTINEL_AI_MODEL";
        let url = settings.ai_base_url.as_ref().context(needed)?;
        let name = settings.ai_model.clone().context(needed)?;
        let client = HttpClient::for_url(url, &Trust::default(), settings.proxy().as_ref())?;
        Ok(Self {
            name,
            url: format!("{}/chat/completions", url.as_str().trim_end_matches('/')),
            key: settings.ai_api_key.clone(),
            most_tokens: settings.ai_max_tokens,
            reasoning_effort: settings.ai_reasoning_effort.clone(),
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
        let mut schema = schema.clone();
        describe_limits(&mut schema);
        let mut request = json!({
            "model": self.name,
            "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": material.to_string()}],
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}},
            "max_completion_tokens": self.most_tokens,
        });
        if let Some(effort) = &self.reasoning_effort {
            request["reasoning_effort"] = json!(effort);
        }
        request.to_string()
    }

    /// Sends a request, and returns the text of the reply. An error is in our own words, since a
    /// server's may hold anything.
    pub async fn complete(&self, body: String) -> Result<String> {
        let mut request = http::Request::post(&self.url).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let reply = self.client.send(request.body(body.into_bytes())?).await?;
        let completion: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        if !reply.status().is_success() {
            match error_code(&completion) {
                Some(code) => bail!("it answered {}, with the code {code}", reply.status()),
                None => bail!("it answered {}", reply.status()),
            }
        }
        let choice = &completion["choices"][0];
        ensure!(
            choice["finish_reason"] != "length",
            "it used all {} tokens before it finished; raise `ai_max_tokens`, or lower \
            `ai_reasoning_effort`",
            self.most_tokens
        );
        let refusal = choice["message"]["refusal"].as_str().unwrap_or_default();
        ensure!(
            refusal.is_empty() && choice["finish_reason"] != "content_filter",
            "it refused to answer"
        );
        let text = choice["message"]["content"]
            .as_str()
            .context("its answer is no chat completion")?;
        ensure!(text.len() <= LONGEST_REPLY, "its answer is too long");
        Ok(text.to_owned())
    }
}

/// The code in an error reply, if it is a plain word.
fn error_code(reply: &Value) -> Option<&str> {
    let code = reply["error"]["code"].as_str()?;
    let is_word = code.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_word && code.len() <= LONGEST_ERROR_CODE).then_some(code)
}

/// Moves a schema's limits into its descriptions, where the model still reads them.
fn describe_limits(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    let mut limits = Vec::new();
    for keyword in LIMIT_KEYWORDS {
        if let Some(limit) = keywords.shift_remove(keyword) {
            limits.push(format!("{keyword}: {limit}"));
        }
    }
    if !limits.is_empty() {
        keywords.insert("description".to_owned(), json!(limits.join(", ")));
    }
    if let Some(items) = keywords.get_mut("items") {
        describe_limits(items);
    }
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(describe_limits);
    }
}
