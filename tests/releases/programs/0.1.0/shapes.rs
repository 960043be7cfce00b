//! The fields, variants and signatures of release 0.1.0. The compiler checks them; nothing runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::Value;

/// A struct has these fields, with these types. Without a final `..`, it has no others.
macro_rules! fields {
    ($name:ident { $($field:ident: $kind:ty,)* $(.. $($never:lifetime)?)? }) => {
        const _: fn($name) = |value| {
            let $name { $($field,)* $(.. $($never)?)? } = value;
            $(let _: $kind = $field;)*
        };
    };
}

/// An enum has these variants and no others.
macro_rules! variants {
    ($name:ident: $($variant:pat_param),* $(,)?) => {
        const _: fn($name) = |value| {
            use $name::*;
            match value {
                $($variant => {})*
            }
        };
    };
}

mod engine {
    use sentinelsandbox_engine::*;

    use super::*;

    type Text = Option<String>;
    type Pairs = Vec<(String, String)>;

    variants!(Verdict: Reproduced, NotReproduced, NoApprovedFixture, Inconclusive, PolicyRejected,
        SandboxError, FileFindings, FileNoFindings);
    variants!(Interpreter: Sqlite, Mariadb, Postgres, Html, Shell, Bash, FileTree, Php, UrlParser,
        Graphql, JwtVerifier);
    variants!(Part: Path, Query, Headers, Body);

    fields! { Alert {
        id: String, time: Text, source_ip: Text, blocked: Option<bool>, status: Option<u16>,
        rule: Rule, request: Option<Request>, ..
    }}
    fields! { Rule {
        id: String, name: Text, class: Text, other_classes: Vec<String>, matched: Vec<String>,
        fragments: Pairs, ..
    }}
    fields! { Request {
        method: Text, path: Text, query: Text, headers: Option<Pairs>, body: Text,
        fidelity: BTreeMap<Part, Fidelity>, ..
    }}
    fields! { RedactedAlert {
        id: String, time: Text, source_ip: Text, blocked: Option<bool>, status: Option<u16>,
        rule_id: Text, rule_name: Text, rule_class: Text, matched: Vec<String>, method: Text,
        host: Text, path: Text, inputs: Pairs, addresses_a_model: bool, ..
    }}
    fields! { Judgement {
        verdict: Verdict, reason: String, class: Text, summary: String, evidence: Option<Evidence>,
        comparison: Option<Comparison>, missing: Vec<Part>, trials: u32, mirror: Text,
        versions: Versions, isolation: String, limitation: String, ..
    }}
    fields! { Evidence {
        parameter: String, input: String, decoding: Vec<String>, context: String,
        interpreter: Interpreter, effect: String, control: String, ..
    }}
    fields! { Versions {
        fixture: Text, policy: String, runner: String, image: Text, ..
    }}
    fields! { Comparison {
        parameter: String, context: String, interpreter: Interpreter, vulnerable: Exhibit,
        control: Exhibit,
    }}
    fields! { Explanation {
        class: String, parameter: String, context: String, interpreter: Interpreter,
        vulnerable: Exhibit, control: Exhibit, ..
    }}
    fields! { Exhibit {
        built: String, result: String,
    }}
    fields! { Contract {
        class: String, title: String, version: u32, interpreters: Vec<Interpreter>,
        contexts: Vec<String>, effects: BTreeMap<String, String>, control: String, hint: String,
        self_test: _,
    }}
    fields! { Policy {
        threshold: u8, forbidden_classes: Vec<String>, max_alert_bytes: usize, deadline_ms: u64,
        mirrors: Arc<[Mirror]>, ..
    }}
    fields! { SandboxSettings {
        backend: BackendChoice, image: Text, runtime: Text, memory_mb: u32, warm: usize,
        alerts_per_container: usize, cache_mb: usize, installation: String, ..
    }}
    fields! { Isolation {
        backend: &'static str, image: Text, installed: Vec<Interpreter>, ..
    }}
    fields! { Statistics {
        sandboxes_waiting: u64, sandboxes_started: u64, sandboxes_failed: u64, cache_hits: u64,
        cache_misses: u64, ..
    }}
    fields! { Proof {
        name: &'static str, promise: &'static str, breach: Text, remedy: &'static str, ..
    }}
    fields! { Invalid {
        problems: Vec<String>, ..
    }}

    const _: [&str; 5] = [
        ALERT_SCHEMA,
        CONTRACT_SCHEMA,
        MIRROR_SCHEMA,
        VERDICT_SCHEMA,
        LIMITATION,
    ];
    const _: ([Verdict; 8], [Part; 4]) = (Verdict::ALL, Part::ALL);
    const _: fn() -> &'static [Contract] = contracts;
    const _: fn() -> Option<ExitCode> = serve_if_runner;
    const _: fn(&str) -> String = neutralise;
    const _: fn(&str, &str, Option<&str>) -> Result<String, Invalid> = skeleton_from_openapi;
    const _: fn(Value) -> Result<Alert, Invalid> = Alert::from_json;
    const _: fn(&Alert) -> usize = Alert::size;
    const _: fn(&Alert) -> Vec<files::Sample> = Alert::uploads;
    const _: fn(&Alert) -> RedactedAlert = RedactedAlert::summary;
    const _: fn(&Request) -> bool = Request::announces_body;
    const _: fn(&Request, Part) -> Fidelity = Request::fidelity_of;
    const _: fn(&mut Request, Part, Fidelity) = Request::mark;
    const _: fn(Verdict) -> &'static str = Verdict::code;
    const _: fn(Part) -> &'static str = Part::name;
    const _: fn(Interpreter) -> &'static str = Interpreter::title;
    const _: fn(Interpreter) -> bool = Interpreter::is_installed;
    const _: fn(&Mirror) -> &str = Mirror::name;
    const _: fn(&Mirror) -> String = Mirror::version;
    const _: fn(&Policy) -> Result<(), Invalid> = Policy::validate;
    const _: fn(usize) -> Value = InvestigationSpec::schema;
    const _: fn(Value) -> Result<InvestigationSpec, Invalid> = InvestigationSpec::from_json;
    const _: fn(&Engine) -> &Isolation = Engine::isolation;
    const _: fn(&Engine) -> Statistics = Engine::statistics;
    const _: fn(&Engine) -> Judgement = Engine::give_up;

    async fn _calls(
        engine: &Engine,
        alert: &Alert,
        spec: &InvestigationSpec,
    ) -> Result<(), SandboxError> {
        let mut batch: Batch<'_> = engine.batch();
        let _: Judgement = batch.judge(alert).await;
        let _: Judgement = batch.investigate(alert, spec).await;
        let _: Vec<Proof> = engine.prove().await?;
        let _: usize = engine.sweep().await?;
        let full = ImageKind::Full {
            base: String::new(),
        };
        let _: String = build_image(&full, Path::new(""), |_: &str| ()).await?;
        engine.check().await
    }

    fn _errors(text: fn() -> String) -> [SandboxError; 8] {
        [
            SandboxError::NoDocker(text()),
            SandboxError::Docker(text()),
            SandboxError::Build(text()),
            SandboxError::Stale {
                found: text(),
                wanted: "",
            },
            SandboxError::Silent,
            SandboxError::NoShell,
            SandboxError::Runner(text()),
            std::io::Error::other(text()).into(),
        ]
    }
}

mod file_analysis {
    use sentinelsandbox_engine::files::*;
    use sentinelsandbox_engine::{Engine, Judgement, SandboxError, SandboxSettings};

    use super::*;

    variants!(Analysis: Static, Dynamic);
    variants!(ChangeKind: Added, Modified, Deleted);
    variants!(IndicatorKind: Url, Domain, Ipv4, Ipv6);

    fields! { Sample {
        name: String, claimed_type: Option<String>, passwords: Vec<String>,
        signature: Option<Vec<u8>>, is_partial: bool, content: Vec<u8>, ..
    }}
    fields! { FileSettings {
        limits: Limits, clamd: Option<String>, dynamic: DynamicSettings, rules: Vec<Source>,
        trusted_keys: Vec<Source>, ..
    }}
    fields! { DynamicSettings {
        enabled: bool, runtime: String, seconds: u64, ..
    }}
    fields! { Limits {
        file_bytes: u64, expanded_bytes: u64, members: usize, depth: usize, memory_mb: u32,
        seconds: u64, ..
    }}
    fields! { FileReport {
        judgement: Judgement, name: String, size: u64, sha256: Option<String>,
        signer: Option<String>, findings: Vec<Finding>, gaps: Vec<Gap>, members: Vec<Member>,
        indicators: BTreeSet<Indicator>, run: Option<Run>, artifacts: Vec<Artifact>, ..
    }}
    fields! { Member {
        entry: Entry, details: BTreeMap<String, Vec<String>>, ..
    }}
    fields! { Run {
        runtime: String, kernel: String, timeline: Vec<Step>, changes: Vec<Change>,
        console: Vec<String>, ..
    }}
    fields! { Artifact {
        name: &'static str, bytes: Vec<u8>,
    }}
    fields! { Source {
        name: String, text: String,
    }}
    fields! { Entry {
        path: String, size: u64, sha256: String, media_type: String, entropy: f32,
    }}
    fields! { Finding {
        code: Concern, path: String, detail: String,
    }}
    fields! { Gap {
        code: Obstacle, path: String, detail: String,
    }}
    fields! { Indicator {
        kind: IndicatorKind, value: String,
    }}
    fields! { Step {
        ms: u64, pid: i32, call: String, detail: String, result: Option<i64>,
    }}
    fields! { Change {
        kind: ChangeKind, path: String, sha256: Option<String>,
    }}

    const _: &str = FILE_LIMITATION;
    const _: fn(&str) -> Analysis = Analysis::from_code;
    const _: fn(Concern) -> String = Concern::code;
    const _: fn(Obstacle) -> &'static str = Obstacle::words;
    const _: fn(&FileSettings) -> Value = FileSettings::fingerprint;
    const _: fn(&FileReport) -> &str = FileReport::media_type;
    const _: fn(&FileReport, &str) -> Value = FileReport::stix;
    const _: fn(&Engine, &str, u64, &FileSettings) -> FileReport = Engine::give_up_on_file;
    const _: fn(&Engine, &str, u64, &FileSettings) -> FileReport = Engine::refuse_oversized;

    async fn _lab(settings: &SandboxSettings) -> Result<Vec<Change>, SandboxError> {
        let lab = Lab::create(settings, Some("image"), Some(Path::new("")), false).await?;
        lab.converse(tokio::io::empty(), tokio::io::sink(), Some((80, 24)))
            .await?;
        lab.close().await
    }
}

mod connectors {
    use sentinelsandbox_connectors::delivery::{Destination, Failure, Kind, kinds_for, plain_id};
    use sentinelsandbox_connectors::exclusion::Place;
    use sentinelsandbox_connectors::files::{BadRecord, MAX_RECORD_BYTES};
    use sentinelsandbox_connectors::intake::{CARRIES_FILE, Reading, Received, Unreadable};
    use sentinelsandbox_connectors::signing::{SECRET_PREFIX, SigningKey};
    use sentinelsandbox_connectors::{VENDORS, Vendor};
    use sentinelsandbox_engine::{Alert, Judgement, RedactedAlert};

    use super::*;

    variants!(Failure: Retry { reason: _, after: _ }, Permanent(_));

    fields! { Vendor {
        name: &'static str, ..
    }}
    fields! { Kind {
        name: &'static str, main_settings: &'static [&'static str], ..
    }}
    fields! { Received {
        alert: Alert, origin: BTreeMap<String, String>,
    }}
    fields! { Reading {
        field_map: BTreeMap<String, String>, preserves_text: bool,
    }}
    fields! { BadRecord {
        line: u64, problem: String,
    }}
    fields! { Place {
        rule: String, host: String, route: String, target: String,
    }}

    const _: (&[Vendor], usize, [&str; 2]) =
        (VENDORS, MAX_RECORD_BYTES, [CARRIES_FILE, SECRET_PREFIX]);
    const _: fn(String) -> Unreadable = Unreadable;
    const _: fn(Alert) -> Received = Received::from;
    const _: fn(&Reading) -> Result<(), Unreadable> = Reading::validate;
    const _: fn(&str) -> Vec<&'static Kind> = kinds_for;
    const _: fn(&str) -> String = plain_id;
    const _: fn(&dyn Destination) -> (String, bool) = |to| (to.address(), to.groups());
    const _: fn(&SigningKey, &str, &str, &[u8]) -> String = SigningKey::sign;
    const _: fn(&RedactedAlert, &Judgement) -> Place = Place::of;
    const _: fn(&Place) -> Result<String, &'static str> = Place::exclusion;
}

mod fixtures {
    use sentinelsandbox_fixtures::challenge::{
        Attempt, Challenge, LINKED_MEMORY_MB, Outcome, Stage,
    };
    use sentinelsandbox_fixtures::protocol::*;
    use sentinelsandbox_fixtures::{CONTRACT_SCHEMA, DOCKERFILE, RUNNER_VERSION, runner};

    use super::*;

    variants!(Wear: Clean, Worn, Spent);
    variants!(Role: Value, Path, Routing, Document);
    variants!(Doubt: Needs(_), Unsupported(_), Undecided);
    variants!(Finding: Effect { site: _, context: _, interpreter: _, effect: _ },
        ControlFailed { site: _ }, Withheld { site: _, doubt: _ }, NoEffect, Deferred(_), TimedOut,
        Crashed);
    variants!(Stage: Linked, Installed);
    variants!(Outcome: Refused, Breach(_), TimedOut, Crashed);

    type PlanOrder = Order<Plan>;
    fields! { PlanOrder {
        plan: Plan, may_wear: bool,
    }}
    fields! { Greeting {
        version: String, installed: Vec<Interpreter>,
    }}
    fields! { Plan {
        turns: Vec<Turn>, inputs: Vec<Input>, host: Option<String>, deadline_ms: u64,
        explain: bool, showcase: Option<usize>,
    }}
    fields! { Turn {
        class: String, labelled: bool,
    }}
    fields! { Input {
        name: String, text: String, role: Role, binding: Option<Binding>,
    }}
    fields! { Binding {
        class: String, contexts: Vec<String>, interpreter: Option<Interpreter>,
        allowed_hosts: Vec<String>,
    }}
    fields! { Report {
        finding: Finding, trials: u32, transcript: Vec<Trial>, telling: Option<Trial>, wear: Wear,
    }}
    fields! { Trial {
        site: Site, context: String, interpreter: Interpreter, vulnerable: Exhibit,
        control: Exhibit,
    }}
    fields! { Site {
        turn: usize, input: usize,
    }}
    fields! { Challenge {
        stage: Stage, attempt: Attempt, deadline_ms: u64,
    }}

    const _: (u64, u32) = (MAX_REPORT_BYTES, LINKED_MEMORY_MB);
    const _: [&str; 3] = [CONTRACT_SCHEMA, DOCKERFILE, RUNNER_VERSION];
    const _: [&str; 3] = [runner::ENTRY, runner::IN_CONTAINER, runner::CHALLENGED];
    const _: fn() -> Option<ExitCode> = runner::serve_if_asked;
    const _: fn(Finding) -> Report = Report::from;
}

mod analysers {
    use sentinelsandbox_analysers::protocol::*;
    use sentinelsandbox_analysers::{ANALYSER_VERSION, entry};

    use super::*;

    variants!(Task: Inspect(_), Watch { interpreter: _ });
    variants!(Event: Signer(_), Entry(_), Detail { topic: _, lines: _ }, Finding(_), Gap(_),
        Indicator(_), Step(_), Change(_), Console(_), Capture(_), Done);

    fields! { Greeting {
        version: String, kernel: String,
    }}
    fields! { Request {
        size: u64, seconds: u64, task: Task,
    }}
    fields! { Inspection {
        name: String, claimed_type: Option<String>, passwords: Vec<String>,
        signature: Option<Vec<u8>>, trusted_keys: Vec<Source>, rules: Vec<Source>, limits: Limits,
    }}

    const _: [&str; 2] = [ANALYSER_VERSION, entry::ENTRY];
    const _: fn() -> Option<ExitCode> = entry::serve_if_asked;
}
