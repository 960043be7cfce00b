//! One route of a mirror file: which requests fit it, its sinks, and what may be wrong with it.

use std::collections::BTreeMap;

use sentinelsandbox_model::Location;
use sentinelsandbox_protocol::replay::Binding;
use sentinelsandbox_protocol::{InterpreterName, classes};
use serde::Deserialize;

use super::rerouting::may_leave_its_segment;
use super::sinks::Sink;

/// The sink of a parameter that reaches no interpreter.
const NOWHERE: &str = "nowhere";
/// The sink of a parameter that is judged as if there were no mirror.
pub const UNKNOWN: &str = "unknown";
/// The sinks of a parameter that the application keeps as data.
const DATA_SINKS: [&str; 3] = ["bound_sql", "escaped_output", "stored_link"];
/// The classes whose fixtures read `allowed_hosts`.
const SINKS_WITH_HOSTS: [&str; 3] = ["oauth_redirect", "remote_inclusion", "ssrf"];

#[derive(Debug, Clone, Deserialize)]
pub struct Route {
    host: String,
    pub method: String,
    /// The method that its requests ask to be taken for, in a header or in `_method`.
    pub method_override: Option<String>,
    /// The WAF's labels that have no fixture, and mean nothing on this route.
    #[serde(default)]
    pub settled_labels: Vec<String>,
    /// A template, in which a segment written `{name}` stands for any one segment.
    path: String,
    /// The parameters by location, such as `query.q` or `path.name`.
    #[serde(default)]
    parameters: BTreeMap<String, Parameter>,
}

/// What the file says of one parameter.
#[derive(Debug, Clone, Deserialize)]
struct Parameter {
    /// A class, one of the [`DATA_SINKS`], [`NOWHERE`] or [`UNKNOWN`].
    sink: String,
    #[serde(default)]
    contexts: Vec<String>,
    interpreter: Option<InterpreterName>,
    #[serde(default)]
    allowed_hosts: Vec<String>,
}

impl Route {
    pub fn is_on(&self, host: &str) -> bool {
        self.host.eq_ignore_ascii_case(host)
    }

    /// Whether a request's path is sure to be this route's.
    pub fn has_path(&self, path: &str) -> bool {
        if self.path.split('/').count() != path.split('/').count() {
            return false;
        }
        let mut segments = self.path.split('/').zip(path.split('/'));
        segments.all(|(template, segment)| match placeholder(template) {
            Some(_) => !may_leave_its_segment(segment),
            None => template == segment,
        })
    }

    pub fn placeholder_count(&self) -> usize {
        self.path.matches('{').count()
    }

    /// The position in the path of the segment written `{name}`.
    fn position_of(&self, name: &str) -> Option<usize> {
        self.path
            .split('/')
            .position(|template| placeholder(template) == Some(name))
    }

    /// The known sinks, each under the location that a request's inputs have for it.
    pub fn sinks(&self) -> BTreeMap<Location<'static>, Sink> {
        let mut sinks = BTreeMap::new();
        for (key, parameter) in &self.parameters {
            let Some(sink) = parameter.known_sink() else {
                continue;
            };
            let written = Location::parse(key);
            let location = if let Some(name) = written.path_segment() {
                // The route is known, so the path as a whole is no input.
                sinks.insert(Location::parse("path"), Sink::Nowhere);
                format!("path.{}", self.position_of(name).unwrap_or_default())
            } else if written.header_name().is_some() {
                key.to_lowercase()
            } else {
                key.clone()
            };
            sinks.insert(Location::parse(location), sink);
        }
        sinks
    }

    /// A message for each mistake that the file's schema cannot see.
    pub fn problems(&self) -> Vec<String> {
        let mut messages = Vec::new();
        for label in self
            .settled_labels
            .iter()
            .filter(|it| classes::has_fixture(it))
        {
            messages.push(format!(
                "{} {}: {label} has a fixture, so give its parameter a sink instead of settling it",
                self.method, self.path
            ));
        }
        for (key, parameter) in &self.parameters {
            let mut problems = Vec::new();
            if let Some(name) = Location::parse(key).path_segment()
                && self.position_of(name).is_none()
            {
                problems.push("the path has no such {segment}".to_owned());
            }
            problems.extend(parameter.problems());
            for problem in problems {
                messages.push(format!("{} {}, {key}: {problem}", self.method, self.path));
            }
        }
        messages
    }
}

impl Parameter {
    fn known_sink(&self) -> Option<Sink> {
        if let Some(bindings) = data_sink(&self.sink) {
            return Some(Sink::Data(bindings));
        }
        match self.sink.as_str() {
            UNKNOWN => None,
            NOWHERE => Some(Sink::Nowhere),
            class => Some(Sink::Fixture(Binding {
                class: class.to_owned(),
                contexts: self.contexts.clone(),
                interpreter: self.interpreter.clone(),
                allowed_hosts: self.allowed_hosts.clone(),
            })),
        }
    }

    /// What it asks for that its sink's contract does not offer.
    fn problems(&self) -> Vec<String> {
        let sink = self.sink.as_str();
        let (contexts, interpreters) = match classes::contract(sink) {
            Some(contract) => (&contract.contexts[..], &contract.interpreters[..]),
            None if sink == NOWHERE || sink == UNKNOWN || data_sink(sink).is_some() => {
                Default::default()
            }
            None => return vec![no_such_sink()],
        };

        let mut problems = Vec::new();
        for context in &self.contexts {
            if !contexts.contains(context) {
                let offered = contexts.join(", ");
                problems.push(format!(
                    "{sink} has no context {context:?}; it has: {offered}"
                ));
            }
        }
        if let Some(interpreter) = &self.interpreter
            && !interpreters.contains(interpreter)
        {
            problems.push(format!("{sink} does not run on that interpreter"));
        }
        if !self.allowed_hosts.is_empty() && !SINKS_WITH_HOSTS.contains(&sink) {
            problems.push(format!("allowed_hosts means nothing to {sink}"));
        }
        problems
    }
}

/// Where a value with this sink is still replayed, if it is one of the [`DATA_SINKS`].
fn data_sink(name: &str) -> Option<Vec<Binding>> {
    let binding = |class: &str, contexts: &[&str]| Binding {
        class: class.to_owned(),
        contexts: contexts.iter().map(ToString::to_string).collect(),
        interpreter: None,
        allowed_hosts: Vec::new(),
    };
    // Any value may be logged, and one that is stored may be shown.
    let logged = binding("jndi", &[]);
    match name {
        "bound_sql" => Some(vec![binding("xss", &[]), logged]),
        "escaped_output" => Some(vec![logged]),
        "stored_link" => Some(vec![binding("xss", &["url"]), logged]),
        _ => None,
    }
}

fn no_such_sink() -> String {
    let mut names = DATA_SINKS.to_vec();
    names.extend(classes::contracts().iter().map(|it| it.class.as_str()));
    format!(
        "the sink must be {NOWHERE}, {UNKNOWN} or one of {}",
        names.join(", ")
    )
}

/// The name in a template's segment that is written `{name}`.
pub fn placeholder(template: &str) -> Option<&str> {
    template.strip_prefix('{')?.strip_suffix('}')
}
