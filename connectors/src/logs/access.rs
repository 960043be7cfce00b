//! The common and combined access logs of Apache and nginx. They hold no body and no rule.

use std::sync::LazyLock;

use regex::Regex;

use super::entry::{Entry, Hit};
use super::{TextFormat, pattern, wire};
use crate::target;

pub const FORMAT: TextFormat = TextFormat {
    marker: &MARKER,
    is_line: true,
    read,
};

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\[([0-9]{1,2}/[A-Za-z]{3}/[0-9]{4}:[0-9:.]+(?: [-+][0-9]{4})?)\] +""#)
});

fn read(line: &str) -> Option<Entry> {
    static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r#"((?:[^"\\]|\\.)*)"#;
        pattern(&format!(
            r#"^{quoted}(?:" +([0-9]{{3}}|-)(?: [^"]*"{quoted}" +"{quoted})?)?"#
        ))
    });
    let time = MARKER.captures(line)?;
    let (prefix, rest) = (
        &line[..time.get_match().start()],
        &line[time.get_match().end()..],
    );
    let fields = FIELDS.captures(rest)?;
    let field =
        |position| Some(wire::unescaped(fields.get(position)?.as_str())).filter(|text| text != "-");
    let mut request = field(1).and_then(|line| wire::request_line(&line));
    if let Some(request) = &mut request {
        target::add_header(request, "Referer", field(3));
        target::add_header(request, "User-Agent", field(4));
    }
    let unparsed = field(1)
        .filter(|_| request.is_none())
        .map(|line| ("value:request".to_owned(), line));
    let mut words = prefix.split([' ', ',']);
    Some(Entry {
        time: Some(time[1].to_owned()),
        source_ip: words
            .find(|word| word.parse::<std::net::IpAddr>().is_ok())
            .map(str::to_owned),
        status: field(2),
        request,
        hits: unparsed
            .map(|line| Hit::loose(vec![line]))
            .into_iter()
            .collect(),
        ..Entry::default()
    })
}
