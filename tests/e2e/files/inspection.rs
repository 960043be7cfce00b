//! `file analyze`, without running the file.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::samples::{self, JPEG, PICKLE, SCRIPT, WEB_SHELL, gzip, zip};
use super::{FINDINGS, NO_FINDINGS, analyze, installation, listed, member, patient, shell, write};
use crate::support::product::{Installation, terminate};
use crate::support::{eventually, needs};

fn check_the_parcel(installation: &Installation) -> Value {
    let report = analyze(installation, "p.zip", samples::parcel(), &[]);
    assert_eq!(report["verdict"], FINDINGS, "{report}");
    let code = [
        "unjudged_code p.zip!invoice.docm!word/vbaProject.bin!VBA/Module1",
        "unjudged_code p.zip!setup.sh",
        "unjudged_code p.zip!tool",
    ];
    assert_eq!(listed(&report, "gaps"), code);
    let expected = [
        "macro p.zip!invoice.docm!word/vbaProject.bin",
        "macro_runs_itself p.zip!invoice.docm!word/vbaProject.bin",
        "pickle_runs_code p.zip!model.pkl",
        "rule_match p.zip!setup.sh",
    ];
    assert_eq!(listed(&report, "findings"), expected);
    assert_eq!(
        member(&report, "p.zip!setup.sh")["sha256"],
        hex::encode(Sha256::digest(SCRIPT))
    );
    let details = |path: &str| &member(&report, &format!("p.zip!{path}"))["details"];
    assert_eq!(details("model.pkl")["imports"], json!(["os.getcwd"]));
    assert_eq!(details("tool")["header"][0], "format: Elf");
    assert!(
        details("tool")["imports"]
            .as_array()
            .unwrap()
            .contains(&json!("__libc_start_main"))
    );
    assert_eq!(
        details("invoice.docm!word/vbaProject.bin")["macros"][0],
        "Sub AutoOpen()"
    );
    assert_eq!(
        details("invoice.docm!word/document.xml")["text"],
        json!(["Enable editing. [instruction removed] & pay"])
    );
    report
}

#[test]
fn every_member_of_an_archive_is_hashed_and_analysed() {
    assert_eq!(check_the_parcel(&installation())["isolation"], "embedded");
}

#[test]
fn a_container_finds_the_same() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    assert_eq!(
        check_the_parcel(&patient(installation))["isolation"],
        "docker"
    );
}

#[test]
fn ordinary_files_have_no_findings_and_are_never_called_clean() {
    let ordinary = zip(&[
        ("notes.txt", b"Lunch is at noon.\n"),
        ("empty.pdf", b""),
        (
            "letter.docx",
            &samples::document("<w:r><w:t>Dear Ann</w:t></w:r>", &[]),
        ),
        ("letter.pdf", &samples::pdf("")),
        ("weights.pkl", b"\x80\x02ccollections\nOrderedDict\n)R."),
        ("model.safetensors", &samples::safetensors()),
    ]);
    let installation = installation();
    let report = analyze(&installation, "o.zip", ordinary, &[]);
    assert_eq!(
        report["verdict"], NO_FINDINGS,
        "{} {}",
        report["findings"], report["gaps"]
    );
    let details = |path: &str| &member(&report, &format!("o.zip!{path}"))["details"];
    assert_eq!(details("letter.pdf")["text"], json!(["Hello, reader"]));
    assert_eq!(
        details("model.safetensors")["tensors"],
        json!(["weight: F32 [2, 3]"])
    );

    let text = installation.output(&["file", "analyze", "-"], "Lunch is at noon.");
    assert!(text.contains("No findings."), "{text}");
    assert!(!text.to_lowercase().contains("clean"));
}

#[test]
fn a_program_is_described_and_never_cleared() {
    let programs = zip(&[
        (
            "tool.tar.gz",
            &gzip(&samples::tar("bin/tool", &samples::elf())),
        ),
        ("tool.exe", &samples::windows_program()),
        ("tool.mac", &samples::mach_o()),
    ]);
    let installation = installation();
    let report = analyze(&installation, "o.zip", programs, &[]);
    assert_eq!(
        [&report["verdict"], &report["reason"]],
        ["INCONCLUSIVE", "unjudged_code"]
    );
    let details = |path: &str| &member(&report, &format!("o.zip!{path}"))["details"];
    assert_eq!(details("tool.exe")["imports"], json!(["Beep"]));
    assert_eq!(
        details("tool.mac")["libraries"],
        json!(["/usr/lib/libSystem.B.dylib"])
    );
    assert_eq!(
        member(&report, "o.zip!tool.tar.gz!tool.tar!bin/tool")["media_type"],
        "application/x-elf"
    );

    let text = installation.output(&["file", "analyze", "-"], samples::windows_program());
    assert!(
        text.contains("It is a Windows program, and was not run."),
        "{text}"
    );
}

#[test]
fn only_a_file_that_is_read_to_its_end_has_no_findings() {
    let flagged = zip(&[("m", PICKLE)]);
    let link = format!(
        "<a href='data:application/zip;base64,{}'>",
        BASE64_STANDARD.encode(&flagged)
    );
    let svg = |body: &str| format!("<svg xmlns='http://www.w3.org/2000/svg'>{body}</svg>");
    let letter = samples::document(
        "<w:r><w:t>Dear Ann</w:t></w:r>",
        &[("docProps/thumbnail.jpeg", JPEG)],
    );
    let rows: [(&str, &[u8], &str); 16] = [
        (
            "tail.jpg",
            &[JPEG, b"<?php echo 1;"].concat(),
            "hidden_code",
        ),
        (
            "script.svg",
            &svg("<script>1</script>").into_bytes(),
            "document_script",
        ),
        ("invoice.pdf.js", b"1", "deceptive_name"),
        ("a.lnk", &samples::shortcut("/c rem"), "shortcut_command"),
        ("a.one", &samples::one_note(&flagged), "pickle_runs_code"),
        ("a.html", link.as_bytes(), "pickle_runs_code"),
        ("a.iso", &samples::disk_image(&flagged), "pickle_runs_code"),
        (
            "a.vhd",
            &[b"conectix\0", &flagged[..], &[0; 70_000]].concat(),
            "pickle_runs_code",
        ),
        (
            "a.php",
            b"<?php $c = $_GET['c']; if (false) system($c);",
            "web_shell",
        ),
        ("a.vbs", b"MsgBox 1", "unjudged_code"),
        ("unknown", b"\x03\x01\x04\x01\x05\x09", "unsupported_format"),
        ("photo.jpg", JPEG, "no_findings"),
        (
            "drawing.svg",
            &svg("<circle r='1'/>").into_bytes(),
            "no_findings",
        ),
        ("letter.docx", &letter, "no_findings"),
        ("letter.pdf", &samples::pdf(""), "no_findings"),
        (
            "all.tar.gz",
            &gzip(&samples::tar("letter.docx", &letter)),
            "no_findings",
        ),
    ];
    let installation = installation();
    for (name, content, reason) in rows {
        let report = analyze(&installation, name, content, &[]);
        assert_eq!(report["reason"], reason, "{name}: {report}");
        assert_eq!(
            report["verdict"] == NO_FINDINGS,
            reason == "no_findings",
            "{name}"
        );
    }
}

#[test]
fn disguises_scripts_in_documents_and_escaping_paths_are_found() {
    let template = br#"<Relationships><Relationship Type="x/attachedTemplate" TargetMode="External" Target="http://t.example/a"/></Relationships>"#;
    let field = "<w:r><w:instrText>DDE</w:instrText></w:r><w:r><w:instrText>AUTO notepad</w:instrText></w:r>";
    let hostile = zip(&[
        ("avatar.png", WEB_SHELL),
        (
            "tail.gif",
            &[b"GIF89a\x01\0\x01\0", &zip(&[("m", PICKLE)])[..]].concat(),
        ),
        ("both", &samples::tar("cos\ngetcwd\n(tR.", b"text")),
        (
            "odd.part",
            br#"<w xmlns="http://purl.oclc.org/ooxml/x"><fldSimple instr="DDE notepad"/></w>"#,
        ),
        (
            "old.xls",
            &samples::compound_file("Workbook", b"\x85\0\x06\0\0\0\0\0\0\x01"),
        ),
        (
            "old.doc",
            &samples::compound_file("\u{1}Ole10Native", b"object"),
        ),
        ("packed.exe", &samples::packed_program()),
        (
            "unlisted.pdf",
            &[&samples::pdf("")[..], b"9 0 obj << /S /Launch >> endobj"].concat(),
        ),
        (
            "script.pdf",
            &samples::pdf("/OpenAction << /S /JavaScript /J#53 (app.alert\\(1\\)) >>"),
        ),
        (
            "carrier.pdf",
            &samples::pdf("/AF [<< /F (a.php) /EF << /F 6 0 R >> >>]"),
        ),
        (
            "field.docx",
            &samples::document(field, &[("word/_rels/settings.xml.rels", template)]),
        ),
        ("../escaped\u{1b}[2J", b"text"),
    ]);
    let installation = installation();
    let report = analyze(&installation, "in/h.zip", hostile, &[]);
    let expected = [
        "document_script h.zip!field.docx!word/document.xml",
        "document_script h.zip!odd.part",
        "document_script h.zip!script.pdf",
        "document_script h.zip!unlisted.pdf",
        "embedded_object h.zip!old.doc",
        "external_content h.zip!field.docx!word/_rels/settings.xml.rels",
        "macro h.zip!old.xls",
        "packed_program h.zip!packed.exe",
        "path_escape h.zip!../escaped\\u{1b}[2J",
        "pickle_runs_code h.zip!both",
        "pickle_runs_code h.zip!tail.gif!@10!m",
        "rule_match h.zip!avatar.png",
        "rule_match h.zip!carrier.pdf!a.php",
        "type_mismatch h.zip!avatar.png",
        "web_shell h.zip!avatar.png",
        "web_shell h.zip!carrier.pdf!a.php",
    ];
    let found = listed(&report, "findings");
    // Whether a rule also matches the archive itself depends on how well its members compress.
    assert_eq!(
        found
            .iter()
            .filter(|line| !line.ends_with(" h.zip"))
            .collect::<Vec<_>>(),
        expected
    );
    assert_eq!(
        member(&report, "h.zip!script.pdf")["details"]["scripts"],
        json!(["app.alert(1)"])
    );
    assert_eq!(
        shell(&installation.path(""), "find . -type f"),
        "./in/h.zip\n"
    );
}

#[test]
fn a_password_opens_an_archive_and_without_one_the_report_is_inconclusive() {
    let locked = zip(&[
        (
            "usual.zip",
            &samples::encrypted_zip("infected", &[("a.txt", b"one")]),
        ),
        (
            "own.zip",
            &samples::encrypted_zip("sésame", &[("m", PICKLE)]),
        ),
    ]);
    let installation = installation();
    let report = analyze(&installation, "l.zip", &locked, &[]);
    assert_eq!(
        [&report["verdict"], &report["reason"]],
        ["INCONCLUSIVE", "encrypted"]
    );
    assert_eq!(listed(&report, "gaps"), ["encrypted l.zip!own.zip!m"]);
    assert_eq!(member(&report, "l.zip!usual.zip!a.txt")["size"], 3);
    let report = analyze(
        &installation,
        "l.zip",
        &locked,
        &["--password", "wrong", "--password", "sésame"],
    );
    assert_eq!(
        listed(&report, "findings"),
        ["pickle_runs_code l.zip!own.zip!m"]
    );
    assert!(!report.to_string().contains("sésame"));
}

#[test]
fn archives_that_other_programs_made_are_opened() {
    if !(needs::program("7z", "i")
        && needs::program("xz", "--version")
        && needs::program("bzip2", "--help"))
    {
        return;
    }
    let installation = installation();
    write(&installation, "m", PICKLE);
    let make =
        "7z a plain.7z m; 7z a -pinfected data.7z m; 7z a -pinfected -mhe=on names.7z m; 7z a -pother locked.7z m
        7z a -pinfected old.zip m; xz -k m; bzip2 -k m; ln -s /etc link
        tar cf v7 --format v7 m; tar cf all.tar *.7z v7 old.zip m.xz m.bz2 link";
    shell(&installation.path(""), make);
    let report = installation.json(&["file", "analyze", "all.tar"]);
    let opened = [
        "data.7z", "m.bz2", "m.xz", "names.7z", "old.zip", "plain.7z", "v7",
    ];
    let mut expected = vec!["path_escape all.tar!link".to_owned()];
    expected.extend(opened.map(|archive| format!("pickle_runs_code all.tar!{archive}!m")));
    assert_eq!(listed(&report, "findings"), expected, "{}", report["gaps"]);
    assert_eq!(listed(&report, "gaps"), ["encrypted all.tar!locked.7z"]);
}

#[test]
fn what_is_damaged_hidden_or_over_a_limit_is_named() {
    let half = |whole: Vec<u8>| whole[..whole.len() / 2].to_vec();
    let mut twins = zip(&[("twin1", PICKLE), ("twin2", b"harmless")]);
    while let Some(at) = twins.windows(5).position(|window| window == b"twin2") {
        twins[at + 4] = b'1';
    }
    let awkward = zip(&[
        (
            "joined.zip",
            &[zip(&[("first", PICKLE)]), zip(&[("second", b"harmless")])].concat(),
        ),
        ("cut.zip", &half(samples::parcel())),
        ("cut.elf", &half(samples::elf())),
        ("cut.safetensors", &half(samples::safetensors())),
        ("twins.zip", &twins),
        ("a.rar", b"Rar!\x1a\x07\x01\0\0\0"),
        ("a.rtf", br"{\rtf1 words}"),
        (
            "hidden.pdf",
            String::from_utf8(samples::pdf(""))
                .unwrap()
                .replace("/Filter /ASCIIHexDecode", "/Filter/No/Type /ObjStm")
                .as_bytes(),
        ),
        ("deep", &gzip(&gzip(&gzip(b"text")))),
        ("zeros", &vec![0; 2 << 20]),
        (
            "many.zip",
            &zip(&"abcdefghijklmnop"
                .split_inclusive(|_| true)
                .map(|name| (name, &b""[..]))
                .collect::<Vec<_>>()),
        ),
    ]);
    let installation = installation()
        .with("SENTINEL_FILES__LIMITS__DEPTH", "3")
        .with("SENTINEL_FILES__LIMITS__MEMBERS", "20")
        .with("SENTINEL_FILES__LIMITS__FILE_BYTES", "1000000");
    let report = analyze(&installation, "a.zip", awkward, &[]);
    let expected = [
        "damaged a.zip!cut.elf",
        "damaged a.zip!cut.safetensors",
        "damaged a.zip!cut.zip",
        "damaged a.zip!hidden.pdf",
        "damaged a.zip!joined.zip",
        "damaged a.zip!twins.zip",
        "expands_too_far a.zip!zeros",
        "too_deep a.zip!deep!content!content",
        "too_many_members a.zip!many.zip",
        "unjudged_code a.zip!cut.elf",
        "unsupported_format a.zip!a.rar",
        "unsupported_format a.zip!a.rtf",
    ];
    assert_eq!(listed(&report, "gaps"), expected);
    assert_eq!(report["verdict"], "INCONCLUSIVE", "{}", report["findings"]);
}

#[test]
fn three_gigabytes_of_zeros_are_stopped_packed_or_not() {
    let installation = installation();
    // A gzip file may be many streams in a row.
    let packed = gzip(&vec![0; 1 << 20]).repeat(3 << 10);
    let report = analyze(&installation, "zeros.gz", packed, &[]);
    assert_eq!(
        [&report["verdict"], &report["reason"]],
        ["INCONCLUSIVE", "expands_too_far"]
    );

    File::create(installation.path("zeros.tar"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    let report = installation.json(&["file", "analyze", "zeros.tar"]);
    assert_eq!(
        [&report["verdict"], &report["reason"]],
        ["POLICY_REJECTED", "too_large"]
    );
}

#[test]
fn running_out_of_memory_or_time_is_said_and_keeps_earlier_findings() {
    let file = zip(&[
        ("m", PICKLE),
        ("zeros.gz", &gzip(&vec![0; 1 << 20]).repeat(1 << 10)),
    ]);
    let unlimited = installation().with("SENTINEL_FILES__LIMITS__FILE_BYTES", "2000000000");
    let report = analyze(
        &unlimited.with("SENTINEL_FILES__LIMITS__MEMORY_MB", "100"),
        "f",
        &file,
        &[],
    );
    assert_eq!(listed(&report, "findings"), ["pickle_runs_code f!m"]);
    assert!(
        report["gaps"][0]["detail"]
            .as_str()
            .unwrap()
            .contains("memory"),
        "{}",
        report["gaps"]
    );

    let report = analyze(
        &installation().with("SENTINEL_FILES__LIMITS__MEMORY_MB", "1"),
        "f",
        vec![b'a'; 4 << 20],
        &[],
    );
    assert_eq!(report["verdict"], "INCONCLUSIVE");
    assert!(
        listed(&report, "gaps").contains(&"analyser_stopped f".to_owned()),
        "{}",
        report["gaps"]
    );

    let report = analyze(
        &installation().with("SENTINEL_FILES__LIMITS__SECONDS", "0"),
        "f",
        b"text",
        &[],
    );
    assert_eq!(
        [&report["verdict"], &report["reason"]],
        ["INCONCLUSIVE", "deadline_passed"]
    );
}

#[test]
fn the_admin_s_rules_run_and_a_broken_one_withholds_no_findings() {
    let installation = installation();
    let rule = "\u{feff}import \"math\"\r\nrule marker { strings: $a = \"MARKER\" condition: $a and math.entropy(0, filesize) > 1 }";
    write(&installation, "data/rules/ours.yar", rule);
    assert_eq!(
        analyze(&installation, "f", "a MARKER", &[])["findings"][0]["detail"],
        "ours.yar/marker"
    );

    write(
        &installation,
        "broken.yar",
        "\nrule broken { condition: nothing }",
    );
    let report = analyze(&installation, "f", "text", &["--rules", "broken.yar"]);
    assert_eq!(
        [&report["verdict"], &report["gaps"][0]["path"]],
        ["INCONCLUSIVE", "broken.yar"]
    );
    assert!(
        report["gaps"][0]["detail"]
            .as_str()
            .unwrap()
            .starts_with("line 2: ")
    );
}

#[test]
fn indicators_are_exported_as_stix() {
    let installation = installation();
    let bundle: Value =
        serde_json::from_str(&installation.output(&["file", "analyze", "-", "--stix"], SCRIPT))
            .unwrap();
    let objects = bundle["objects"].as_array().unwrap();
    let expected = [
        &format!(
            "[file:hashes.'SHA-256' = '{}']",
            hex::encode(Sha256::digest(SCRIPT))
        ),
        "[url:value = 'http://drop.example/setup']",
        "[domain-name:value = 'drop.example']",
        "[ipv4-addr:value = '203.0.113.9']",
    ];
    assert_eq!(
        objects
            .iter()
            .map(|object| &object["pattern"])
            .collect::<Vec<_>>(),
        expected
    );
    assert!(
        objects
            .iter()
            .all(|object| object["spec_version"] == "2.1" && object["type"] == "indicator")
    );
}

#[tokio::test]
async fn clamav_finds_a_signature_of_our_own_and_its_absence_is_a_gap() {
    if !needs::program("/usr/sbin/clamd", "--help") {
        return;
    }
    let installation = installation();
    let (socket, database) = (
        installation.path("clamd.sock"),
        installation.path("signatures"),
    );
    let installation = installation
        .with("SENTINEL_FILES__CLAMD", socket.to_str().unwrap())
        .with("SENTINEL_FILES__CLAMD_BYTES", "65536");
    write(
        &installation,
        "signatures/ours.ndb",
        format!("Test.Marker:0:*:{}\n", hex::encode("a harmless marker")),
    );
    let settings = format!(
        "LocalSocket {}\nDatabaseDirectory {}\nForeground yes\nStreamMaxLength 64K\nMaxFileSize 64K\n",
        socket.display(),
        database.display()
    );
    fs::write(installation.path("clamd.conf"), settings).unwrap();
    let mut clamd = Command::new("/usr/sbin/clamd")
        .arg("-c")
        .arg(installation.path("clamd.conf"))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("clamd listens", async || {
        UnixStream::connect(&socket).is_ok()
    })
    .await;

    let reports = ["this is a harmless marker", "other text"]
        .map(|text| analyze(&installation, "f", text, &[]));
    // Beyond its limits, clamd hangs up on the first, and calls the second clean.
    let long = "ordinary words ".repeat(10_000) + "a harmless marker";
    let oversized = [
        analyze(&installation, "f", &long, &[]),
        analyze(
            &installation,
            "f",
            samples::zip(&[("long", long.as_bytes())]),
            &[],
        ),
    ];
    terminate(&mut clamd);
    for report in oversized {
        assert!(
            report["gaps"].to_string().contains("`files.clamd_bytes`"),
            "{report}"
        );
    }
    assert_eq!(
        reports[0]["findings"],
        json!([{"code": "antivirus_match", "path": "f", "detail": "Test.Marker.UNOFFICIAL"}])
    );
    assert_eq!(reports[1]["verdict"], NO_FINDINGS);
    assert_eq!(
        analyze(&installation, "f", "other text", &[])["reason"],
        "antivirus_failed"
    );
}
