//! For each rule, text that is data beside similar text that is not.

use std::time::{Duration, Instant};

use super::*;

/// Each row has a text that is data, and then one that is not.
#[track_caller]
fn assert_told_apart(rows: &[(&str, &str)]) {
    let mut wrong: Vec<&str> = Vec::new();
    for &(data, other) in rows {
        wrong.extend((!is_data(data)).then_some(data));
        wrong.extend(is_data(other).then_some(other));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn everyday_values_are_data() {
    for text in [
        "lamp",
        "-12.5e3",
        "3f2b8c1e-5d4a-4e7b-9a10-6c2d8e4f1b37",
        "2025-06-14T09:30:00+02:00",
        "Ana O'Neil <ana+shop@example.org>",
        "https://example.org/a;v=1/b?c[0]=d&e=%20#f",
        "q7Lm+Zr2/Vx9Tt0aKd4hUw==",
        "Report (final) v2.pdf",
        "Очень хорошо, спасибо! 很好(推荐)。",
        "Mozilla/5.0 (Linux; Android 11; moto g(30)) Gecko/20100101",
        "text/html,*/*;q=0.8",
    ] {
        assert!(is_data(text), "{text}");
    }
}

#[test]
fn a_mark_is_data_only_where_data_has_it() {
    assert_told_apart(&[
        ("line one\r\nline two", "a\0b"),
        ("Qm7xT2pLw9Zr4Vb8Kd1Hs\u{7f}a", "Qm7xT2pLw9Zr4Vb8Kd1Hs\0a"),
        ("Great!!thanks", "a: !!binary x"),
        ("Wow! Nice", "a: !Acme.Loader x"),
        ("US$ 5 or $6", "$(lsattr)"),
        ("ctl00$main$name", "$user->name"),
        ("model /* sigh */ avoid", "a/**/b"),
        ("size=4&colour=red", "role==admin"),
        ("2 for 1 and 3 for 2", "7 or 2=2"),
        ("a < b", "<?x y"),
        ("Map<int, Item>", "<img src=x "),
        ("Home > Garden", "a >/tmp/b"),
        (r"Scans\2025\a.pdf", r"\\host\share"),
        (r"Index\app", r"/Index/\think"),
        ("it`s fine", "a`b c`"),
        ("so good!!! (really)", "[][(![]+[])[+[]]]"),
        ("fine -- thanks", "1; stop --"),
        ("app/__init__.py", "a.__dict__"),
    ]);
}

#[test]
fn a_quote_may_not_close_a_string_that_it_did_not_open() {
    assert_told_apart(&[
        ("the pilots' union", "x'; halt"),
        ("\"red\" or \"blue\"?", "\"-go-\""),
        ("6' 2\" tall", "x\",\"role\":\"admin"),
        ("the kids' and parents' room", "x' and name like 'a"),
        (r#""{\"a\":\"b\"}""#, r#""{\"a\":\"b()\"}""#),
        ("a 'b' c", "'a'='a'"),
        ("say 'hi'. Then go", "'a'.size()"),
        ("the 15\" model", "x\" tabindex=1"),
    ]);
}

#[test]
fn a_bracket_holds_an_aside_an_index_or_a_list() {
    assert_told_apart(&[
        ("1) open it", "admin)(x"),
        ("s. 12(3)(b)", "(a)('b')"),
        ("(see note #4)", "(#a=1)"),
        ("user[0][name]", "user['name']"),
        ("[b]Sale[/b]", "[% USE x %]"),
        ("[guide](https://example.org)", "[a](tel:go)"),
        ("Not)A;Brand", "not)a;brand"),
        ("Dear {name}", "Dear {user.token}"),
        ("(${size})", "open(${size})"),
        ("[{{size}}]", "[[${size}]]"),
        ("{size: 4}", "#{size}"),
        ("Hello {{name}}", "{{a.b(c)}}"),
        ("Total: ${amount}", "${a?b:c}"),
    ]);
}

#[test]
fn a_glued_bracket_is_a_remark_or_a_notation_and_no_call() {
    assert_told_apart(&[
        ("file(s)", "exit(0)"),
        ("Products(12)", "Products()"),
        ("Width(cm)", "Open('a')"),
        ("report.final(2).pdf", "Thread.Sleep(9000)"),
        ("items(id,name)", "items(id,name);x"),
        ("eq(team,\"billing\")", "run(team,\"billing\")"),
        ("the price(incl. tax) is fair", "while(1){}"),
    ]);
}

#[test]
fn a_fixed_notation_is_data_only_in_its_own_shape() {
    assert_told_apart(&[
        ("myShop(client/2.10.1)", "myShop(client/2)"),
        ("login.js(v1.4.2)", "login.js(v1)"),
        (
            "crawler(+https://example.org/a)",
            "fetch(https://example.org/a)",
        ),
        ("/wiki/Crane_(bird)", "a.exec_(bird)"),
        ("year(Born) eq 1990", "year(user()) eq 1990"),
        ("Thanks <@U04AB>", "<@include a>"),
        ("Here:\n```json\n[1]\n```", "Here:\n```js\nrun('a')\n```"),
        ("inline; filename*=UTF-8''a.txt", "inline; filename=a''.txt"),
        (r#"s:12:"[7,"k-1",60]";"#, r#"s:12:"[7,"k"+a,60]";"#),
        ("file://", "file:///a"),
    ]);
    assert!(!is_bare_call("POLYGON((0 0, 4.5 0, 4 -4, 0 0))"));
    assert!(is_bare_call("POLYGON(name)"));
}

#[test]
fn markup_is_data_if_it_runs_nothing_and_holds_data() {
    assert_told_apart(&[
        ("<p class=a>Hi</p>", "<p onfoo=a>Hi</p>"),
        ("<div id=\"a\">b</div>", "<div x-init=\"a\">b</div>"),
        ("<a href=\"/b\">c</a>", "<base href=\"/b\">"),
        ("<meta charset=utf-8>", "<meta http-equiv=link>"),
        ("the <script> section", "<script>a</script>"),
        ("<style>a{color:red}</style>", "<style>@import a</style>"),
        ("<b>a</b>", "</b><b>a"),
        ("<use href=#a />", "<use href=b.svg#a />"),
        ("<a:b xmlns:a=c>d</a:b><o:p/>", "<a:b>d</a:b>"),
        ("<input type=text>", "<input type=password>"),
        ("<p style=top:0>", "<p style=position:fixed>"),
        ("<a.b>c</a.b>", "<org.acme.jobs.Runner/>"),
        ("<b>{{name}}</b>", "<b>#{a.b}</b>"),
        (
            "<?xml version=\"1.0\"?><a/>",
            "<?xml-stylesheet href=\"b\"?><a/>",
        ),
        ("<!DOCTYPE html><p>a", "<!DOCTYPE a SYSTEM \"b\"><a/>"),
    ]);
}

#[test]
fn what_a_value_names_must_be_what_a_visitor_would_name() {
    assert_told_apart(&[
        ("com.example.app://done", "gopher://cache/a"),
        ("JavaScript: a guide", "jdbc:h2:mem:a"),
        ("data:image/png;base64,AAAA", "data:text/html;base64,AAAA"),
        ("/help/etc/faq", "/etc/shadow"),
        ("/etc/design/a.css", "join:/etc/group"),
        ("com.example.shop", "com.example.shop.Loader"),
        ("a@example.org -work", "a@example.org -X/tmp/b"),
        ("System.Title", "System.Data.DataTable, System.Data"),
        ("notes.txt", "notes.txt::$DATA"),
        ("(see above)", "(load \"a\")"),
        ("Node.js 18", "Shell.run 'a'"),
        ("sort -created", "frobnicate -a"),
        ("-created_at", "--output=a"),
        ("see the page", "frobnicate /srv/a"),
    ]);
}

#[test]
fn random_characters_are_a_token_but_do_not_excuse_code() {
    assert_told_apart(&[
        ("T7'k;P(9=x\"w#Lm", "T7kP9xW';open(a)"),
        ("aZ}4`Qw<$Lp9(Xe", "aZ4QwLp9${aB*cD}"),
        (
            "qT7hWm2KxR9pLd4VnB8sZc((",
            "qT7hWm2KxR9pLd4VnB8sZc(open(a))",
        ),
    ]);
}

#[test]
fn a_document_s_values_are_checked_since_nothing_else_opens_it() {
    assert!(is_document_of_data(r#"{"a": ["b", 1]}"#));
    assert!(!is_document_of_data(r#"{"a": "run('x')", "a": "b"}"#));
    assert!(is_document_of_data(
        "\u{fffd}PNG\r\n\u{1a}\n\0\0\0\rIHDR\0\0\0\u{1}"
    ));
    assert!(!is_document_of_data(
        "\0\0\u{1}\u{2}\u{3}com.acme.jobs.Runner\0\0"
    ));
    assert!(!is_document_of_data(
        "\0\0\u{1}\u{2}\u{3}print open('a').read\0\0"
    ));
}

#[test]
fn time_stays_in_step_with_length() {
    let time_for = |piece: &str, count: usize| {
        let text = piece.repeat(count);
        let start = Instant::now();
        is_data(&text);
        start.elapsed()
    };
    for piece in ["(a ", "a' ", "<a ", "<b>", "a=b ", "{a ", "\\\\"] {
        let (short, long) = (time_for(piece, 1000), time_for(piece, 16_000));
        assert!(long < short * 64 + Duration::from_secs(2), "{piece}");
    }
}
