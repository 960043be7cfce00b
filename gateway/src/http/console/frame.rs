//! The frame around every page of someone who is signed in: their name, the menu, and the page's
//! query.

use actix_web::HttpRequest;
use url::form_urlencoded;

use crate::domain::Role;
use crate::http::access::Caller;

/// What surrounds every page of someone who is signed in.
pub struct Frame {
    pub name: String,
    pub role: Role,
    pub csrf_token: String,
    pub path: String,
    pub query: Vec<(String, String)>,
}

impl Frame {
    /// The frame for this caller and request.
    pub fn new(caller: &Caller, request: &HttpRequest) -> Self {
        let query = form_urlencoded::parse(request.query_string().as_bytes()).into_owned();
        Self {
            name: caller.name.to_string(),
            role: caller.role,
            csrf_token: caller
                .session
                .as_ref()
                .map(|session| session.csrf())
                .unwrap_or_default(),
            path: request.path().to_owned(),
            query: query.filter(|(_, value)| !value.is_empty()).collect(),
        }
    }

    /// Whether the user may do what an analyst does.
    pub fn is_analyst(&self) -> bool {
        self.role >= Role::Analyst
    }

    /// Whether the user may do what an admin does.
    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// The pages that this user may open: each one's path, title and key.
    pub fn sections(&self) -> Vec<(&'static str, &'static str, char)> {
        let sections = [
            ("/", "Overview", 'o', Role::Viewer),
            ("/jobs", "Jobs", 'j', Role::Viewer),
            ("/submit", "Submit", 's', Role::Analyst),
            ("/approvals", "Approvals", 'v', Role::Analyst),
            ("/suppressions", "Suppressions", 'x', Role::Viewer),
            ("/tuning", "Tuning", 't', Role::Viewer),
            ("/connectors", "Connectors", 'c', Role::Viewer),
            ("/twins", "Twins", 'w', Role::Viewer),
            ("/mirrors", "Mirrors", 'm', Role::Viewer),
            ("/policy", "Policy", 'p', Role::Viewer),
            ("/retention", "Retention", 'r', Role::Viewer),
            ("/access", "Access", 'u', Role::Admin),
            ("/audit", "Audit", 'a', Role::Viewer),
        ];
        sections
            .into_iter()
            .filter(|(.., role)| self.role >= *role)
            .map(|(path, title, key, _)| (path, title, key))
            .collect()
    }

    /// Whether this page belongs to a section of the menu.
    pub fn is_in(&self, section: &str) -> bool {
        self.path.split('/').nth(1) == section.strip_prefix('/')
    }

    /// A query parameter's value, or an empty text.
    pub fn asked(&self, name: &str) -> &str {
        self.query
            .iter()
            .find(|(key, _)| key == name)
            .map_or("", |(_, value)| value)
    }

    /// Whether a query parameter has this value.
    pub fn chose(&self, name: &str, value: impl AsRef<str>) -> bool {
        self.asked(name) == value.as_ref()
    }

    /// This page's query with one parameter changed, from the first page of its list.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let kept = self
            .query
            .iter()
            .filter(|(key, _)| ![name, "after", "before"].contains(&key.as_str()))
            .filter(|(_, value)| !value.trim().is_empty());
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(kept);
        let value = value.to_string();
        if !value.is_empty() {
            query.append_pair(name, &value);
        }
        format!("?{}", query.finish())
    }
}
