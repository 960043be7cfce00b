//! The two requests that a twin gets for one alert, and the inputs to look for in what it does.

use sentinelsandbox_model::inputs::{Candidate, Inputs};
use sentinelsandbox_model::{Alert, Judgement};
use sentinelsandbox_protocol::replay::Role;
use sentinelsandbox_protocol::twin::{HttpRequest, TOKEN_PLACEHOLDER};
use url::form_urlencoded;

use super::file::Twin;
use super::site::{self, FORM_TYPE};
use super::slots::{self, Area, Piece, Slot};
use super::{remainder, suspects};

/// The most inputs, and the most text in them, that are looked for beside the suspects.
const MOST_INPUTS: usize = 500;
const MOST_INPUT_BYTES: usize = 4 << 20;

pub struct ReplayPlan {
    /// The request as it was logged, without production's cookies and credentials.
    pub attack: HttpRequest,
    /// The same, with a marker for each suspect.
    pub control: HttpRequest,
    pub markers: Vec<String>,
    /// The suspects, and then every other input that has any syntax.
    pub inputs: Vec<PlannedInput>,
    /// All of the alert's inputs.
    pub candidates: Vec<Candidate>,
    /// Whether some inputs are not looked for, because there are too many.
    pub is_cut_short: bool,
    /// All of the request's pieces, and the value that each marker replaces.
    pieces: Vec<Piece>,
    suspects: Vec<Slot>,
    /// The headers that the twin does not get as they were logged.
    unsent_headers: Vec<Piece>,
}

pub struct PlannedInput {
    pub text: String,
    /// Its position among the candidates, unless it is a suspect that none of those equals.
    pub candidate: Option<usize>,
    /// Its name, for such a suspect.
    pub name: String,
}

impl ReplayPlan {
    /// The plan, unless the log has no path to send the request to.
    pub fn new(twin: &Twin, alert: &Alert, judgement: &Judgement) -> Option<Self> {
        let request = alert
            .request
            .as_ref()
            .filter(|request| request.path.is_some())?;
        let method = request
            .method
            .as_deref()
            .filter(|method| slots::is_token(method))
            .unwrap_or("GET");
        let pieces = slots::pieces_of(request);
        let slots = slots::slots_in(&pieces);
        let suspects = suspects::among(&slots, alert, judgement);
        let is_suspect = |slot: &Slot| suspects.iter().any(|suspect| std::ptr::eq(*suspect, slot));

        // Many applications end a session when the client's name changes.
        let has_session = !twin.steps.is_empty() || twin.csrf.is_some();
        let mut edits = Vec::new();
        for slot in slots.iter().filter(|slot| !is_suspect(slot)) {
            if suspects::is_credential(slot) {
                edits.push((slot, None));
            } else if twin
                .csrf
                .as_ref()
                .is_some_and(|csrf| csrf.field == slot.name)
            {
                edits.push((slot, Some(TOKEN_PLACEHOLDER)));
            } else if has_session && suspects::is_ordinary_client_name(slot) {
                edits.push((slot, Some(site::USER_AGENT)));
            }
        }
        let attack = assemble(twin, method, edited(&pieces, edits.clone()));
        let markers: Vec<_> = (0..)
            .zip(&suspects)
            .map(|(position, suspect)| suspects::marker_for(suspect, position))
            .collect();
        edits.extend(
            suspects
                .iter()
                .zip(&markers)
                .map(|(suspect, marker)| (*suspect, Some(marker.as_str()))),
        );
        let control = assemble(twin, method, edited(&pieces, edits));

        let found = Inputs::of(alert);
        let (inputs, has_all) = inputs_to_look_for(&suspects, &found.candidates);
        Some(Self {
            attack,
            control,
            markers,
            inputs,
            is_cut_short: !has_all || found.overflow.is_some(),
            candidates: found.candidates,
            suspects: suspects.into_iter().cloned().collect(),
            pieces,
            unsent_headers: slots::unsent_headers(request),
        })
    }

    /// The request as it was logged, with only these markers in place of their values.
    pub fn remainder(&self, seen_markers: &[usize]) -> Alert {
        let replacements = self.suspects.iter().zip(&self.markers).enumerate();
        let seen = replacements.filter(|(position, _)| seen_markers.contains(position));
        let edits = seen.map(|(_, (suspect, marker))| (suspect, Some(marker.as_str())));
        let mut pieces = edited(&self.pieces, edits.collect());
        pieces.extend_from_slice(&self.unsent_headers);
        remainder::alert_of(&self.attack.method, pieces)
    }
}

/// The pieces, with each slot's text replaced. With no new text, its whole piece is left out.
fn edited(pieces: &[Piece], mut edits: Vec<(&Slot, Option<&str>)>) -> Vec<Piece> {
    let mut pieces: Vec<_> = pieces.iter().cloned().map(Some).collect();
    // From the end, so that no edit moves the place of one that is still to come.
    edits.sort_by_key(|(slot, _)| std::cmp::Reverse(slot.range.start));
    for (slot, text) in edits {
        match (&mut pieces[slot.piece], text) {
            (Some(piece), Some(text)) if slot.range.end <= piece.bytes.len() => {
                piece.bytes.splice(slot.range.clone(), text.bytes());
            }
            (piece, None) => *piece = None,
            _ => {}
        }
    }
    pieces.into_iter().flatten().collect()
}

fn assemble(twin: &Twin, method: &str, pieces: Vec<Piece>) -> HttpRequest {
    let mut request = HttpRequest {
        method: method.to_owned(),
        target: String::new(),
        headers: Vec::new(),
        body: Vec::new(),
    };
    let mut is_form = false;
    for Piece { area, name, bytes } in pieces {
        let text = || String::from_utf8_lossy(&bytes).into_owned();
        match area {
            Area::Path if bytes.starts_with(b"/") => request.target = text(),
            Area::Path => request.target = format!("/{}", text()),
            Area::Query if bytes.is_empty() => {}
            Area::Query => request.target += &format!("?{}", text()),
            Area::Cookie if name.is_empty() => request.headers.push(("Cookie".to_owned(), text())),
            Area::Cookie => request
                .headers
                .push(("Cookie".to_owned(), format!("{name}={}", text()))),
            Area::Header => {
                is_form |=
                    name.eq_ignore_ascii_case("content-type") && text().starts_with(FORM_TYPE);
                request.headers.push((name, text()));
            }
            Area::Body => request.body = bytes,
        }
    }
    for (name, usual) in [
        ("Host", site::usual_host(twin).as_str()),
        ("User-Agent", site::USER_AGENT),
    ] {
        if !request
            .headers
            .iter()
            .any(|(own, _)| own.eq_ignore_ascii_case(name))
        {
            site::set_header(&mut request, name, usual);
        }
    }
    site::set_headers(&mut request, &twin.app.headers);
    if let Some(csrf) = &twin.csrf {
        if let Some(header) = &csrf.header {
            site::set_header(&mut request, header, TOKEN_PLACEHOLDER);
        }
        // A scanner sends no token, but an attacker who had one would get this far.
        if is_form && !String::from_utf8_lossy(&request.body).contains(TOKEN_PLACEHOLDER) {
            let field: String = form_urlencoded::byte_serialize(csrf.field.as_bytes()).collect();
            request
                .body
                .extend(format!("&{field}={TOKEN_PLACEHOLDER}").bytes());
        }
    }
    request
}

/// The inputs, and whether they are all that could act.
fn inputs_to_look_for(suspects: &[&Slot], candidates: &[Candidate]) -> (Vec<PlannedInput>, bool) {
    let mut inputs = Vec::new();
    for suspect in suspects {
        inputs.push(PlannedInput {
            text: suspect.text.clone(),
            candidate: candidates
                .iter()
                .position(|candidate| candidate.text == suspect.text),
            name: suspect.name.clone(),
        });
    }
    let mut bytes = 0;
    for (position, candidate) in candidates.iter().enumerate() {
        let has_syntax = candidate
            .text
            .contains(|character: char| !character.is_alphanumeric());
        let is_known = || inputs.iter().any(|input| input.text == candidate.text);
        // The request's own host is in many things that an application builds.
        let is_own_host =
            candidate.role == Role::Routing && candidate.name.eq_ignore_ascii_case("host");
        if !has_syntax || candidate.role == Role::Framing || is_own_host || is_known() {
            continue;
        }
        bytes += candidate.text.len();
        if inputs.len() == MOST_INPUTS || bytes > MOST_INPUT_BYTES {
            return (inputs, false);
        }
        inputs.push(PlannedInput {
            text: candidate.text.clone(),
            candidate: Some(position),
            name: String::new(),
        });
    }
    (inputs, true)
}

#[cfg(test)]
mod tests {
    use sentinelsandbox_model::{Verdict, build};
    use serde_json::{Value, json};

    use super::super::file::tests::file;
    use super::*;

    /// The attack and the control, each as one line.
    fn requests(more: &str, matched: &[&str], mut request: Value) -> [String; 2] {
        if request["path"].is_null() {
            request["path"] = json!("/p");
        }
        let alert =
            Alert::from_json(json!({"id": "a", "rule": {"matched": matched}, "request": request}))
                .unwrap();
        let judgement = build::judgement(
            Verdict::Inconclusive,
            "",
            "",
            build::versions(String::new(), "", None),
            "",
        );
        let plan = ReplayPlan::new(&Twin::parse(&file(more)).unwrap(), &alert, &judgement).unwrap();
        [plan.attack, plan.control].map(|request| {
            let headers = request.headers.iter().filter(|(name, _)| {
                !["Host", "Content-Type", "User-Agent"].contains(&name.as_str())
            });
            let headers: String = headers
                .map(|(name, value)| format!(" [{name}: {value}]"))
                .collect();
            format!(
                "{}{headers} {}",
                request.target,
                String::from_utf8_lossy(&request.body)
            )
            .trim_end()
            .to_owned()
        })
    }

    #[test]
    fn the_control_differs_only_in_its_suspect() {
        let body =
            |kind: &str, body: &str| json!({"headers": [["Content-Type", kind]], "body": body});
        let parts = |content: &str| {
            format!("--b\r\nContent-Disposition: form-data; name=\"q\"\r\n\r\n{content}\r\n--b--")
        };
        for (request, control) in [
            (
                json!({"query": "a=%41&q=1+OR+1=1&b"}),
                "/p?a=%41&q=7391040&b".to_owned(),
            ),
            (
                json!({"query": "q=http://10.0.0.1/"}),
                "/p?q=http://marker0ssb.example/".to_owned(),
            ),
            (
                json!({"path": "/files/..%2f..%2fetc/passwd"}),
                "/files/marker0ssb".to_owned(),
            ),
            (
                body(FORM_TYPE, "q=a'b@example.org&z=1"),
                "/p q=marker0ssb@example.com&z=1".to_owned(),
            ),
            (
                body("application/json", r#"{"a": 1.0, "q": ["x\"<b>"]}"#),
                r#"/p {"a": 1.0, "q": ["marker0ssb"]}"#.to_owned(),
            ),
            (
                body("text/xml", "<r><q>&lt;b></q></r>"),
                "/p <r><q>marker0ssb</q></r>".to_owned(),
            ),
            (
                body("multipart/form-data; boundary=b", &parts("x';")),
                format!("/p {}", parts("marker0ssb")),
            ),
        ] {
            for matched in [&[][..], &["ARGS:q", "REQUEST_URI"]] {
                assert_eq!(requests("", matched, request.clone())[1], control);
            }
        }
    }

    #[test]
    fn production_s_credentials_are_left_out_unless_the_attack_is_in_them() {
        let headers = json!([
            ["Cookie", "sid=abc; pref=x'; DROP; theme=dark"],
            ["Authorization", "Bearer a.b.c"],
            ["Accept-Encoding", "br"]
        ]);
        let request = json!({"query": "q=1", "headers": headers});
        assert_eq!(requests("", &["ARGS:q"], request.clone())[0], "/p?q=1");
        for matched in [&[][..], &["REQUEST_COOKIES:pref"]] {
            let expected = [
                "/p?q=1 [Cookie: pref=x'; DROP]",
                "/p?q=1 [Cookie: pref=marker0ssb]",
            ];
            assert_eq!(requests("", matched, request.clone()), expected);
        }
    }

    #[test]
    fn a_form_gets_a_place_for_its_token_and_no_part_can_end_its_line() {
        let csrf = "[csrf]\npage = '/'\nfield = 't'";
        for body in ["q=1&t=stale", "q=1"] {
            let request = json!({"query": "a=b c\r\n", "headers": [["Content-Type", FORM_TYPE], ["X", "1\r\nY: 2"], ["Z Z", ""]], "body": body});
            let expected = format!("/p?a=b%20c%0D%0A [X: 1  Y: 2] q=1&t={TOKEN_PLACEHOLDER}");
            assert_eq!(requests(csrf, &["ARGS:q"], request)[0], expected);
        }
    }
}
