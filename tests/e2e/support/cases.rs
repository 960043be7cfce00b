//! The labelled cases, and the requests that carry them.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

pub const HOST: &str = "shop.example.com";
pub const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Case {
    /// The class whose folder it is in, or else the name of its file.
    pub group: String,
    pub truth: String,
    pub label: Option<String>,
    #[serde(rename = "in")]
    pub place: String,
    pub name: String,
    pub value: String,
    pub needs: Option<String>,
    pub note: String,
}

/// The cases of every class, and then those of no class.
pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    for folder in entries("fixtures/src/classes") {
        let file = folder.join("cases.jsonl");
        if file.exists() {
            cases.extend(read(&file, &folder));
        }
    }
    for file in entries("tests/cases") {
        if file
            .extension()
            .is_some_and(|extension| extension == "jsonl")
        {
            cases.extend(read(&file, &file));
        }
    }
    cases
}

/// What a folder of the repository holds, in order.
fn entries(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(folder);
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

fn read(file: &Path, named_after: &Path) -> Vec<Case> {
    let group = named_after.file_stem().unwrap().to_str().unwrap();
    let case = |line| Case {
        group: group.to_owned(),
        ..serde_json::from_str(line).unwrap()
    };
    fs::read_to_string(file)
        .unwrap()
        .lines()
        .map(case)
        .collect()
}

pub fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A query parameter that the WAF gave this class.
pub fn flagged(class: &str, value: &str) -> Case {
    Case {
        label: Some(class.to_owned()),
        place: "query".to_owned(),
        name: "q".to_owned(),
        value: value.to_owned(),
        ..Case::default()
    }
}

impl Case {
    pub fn alert(&self) -> Value {
        let Self { name, value, .. } = self;
        let pair = format!("{}={}", percent_encoded(name), percent_encoded(value));
        let part = |parameters: String, content: &str| {
            let body = format!(
                "--b0\r\nContent-Disposition: form-data; name=\"{name}\"{parameters}\r\n\r\n{content}\r\n--b0--\r\n"
            );
            ("multipart/form-data; boundary=b0", body)
        };
        let (kind, body) = match self.place.as_str() {
            "form" => (
                "application/x-www-form-urlencoded",
                format!("{pair}&submit=Save"),
            ),
            "json" => (
                "application/json",
                json!({"items": [{name: value}]}).to_string(),
            ),
            "xml" => (
                "application/xml",
                format!(
                    "<order><{name}>{}</{name}></order>",
                    value.replace('&', "&amp;").replace('<', "&lt;")
                ),
            ),
            "multipart" => part(String::new(), value),
            "filename" => part(
                format!("; filename=\"{}\"", value.replace('"', "\\\"")),
                "hello",
            ),
            _ => ("", String::new()),
        };
        let mut headers = vec![("Host", HOST.to_owned()), ("Accept", "*/*".to_owned())];
        match self.place.as_str() {
            "header" => headers.push((name, value.clone())),
            "cookie" => headers.push(("Cookie", format!("theme=dark; {pair}"))),
            _ => {}
        }
        headers.extend(
            (!name.eq_ignore_ascii_case("user-agent")).then(|| ("User-Agent", BROWSER.to_owned())),
        );
        headers.extend((!body.is_empty()).then(|| ("Content-Type", kind.to_owned())));
        let request = json!({
            "method": if body.is_empty() { "GET" } else { "POST" },
            "path": if self.place == "path" { value } else { "/shop" },
            "query": if self.place == "query" { format!("lang=en&{pair}") } else { String::new() },
            "headers": headers,
            "body": body,
        });
        json!({"id": "case", "rule": {"class": self.label}, "request": request})
    }
}
