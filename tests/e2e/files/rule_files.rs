//! The admin's rule and key files, however they were saved.

use std::fs;
use std::os::unix::fs::symlink;

use reqwest::Method;

use super::gateway::analysed;
use super::{installation, listed, write};
use crate::support::http::send;

#[tokio::test]
async fn a_rule_file_that_is_not_text_is_a_gap_and_holds_up_neither_jobs_nor_other_rules() {
    let installation = installation();
    let rule = "\u{feff}rule marker { strings: $a = \"MARKER\" condition: $a }";
    let utf_16: Vec<u8> = rule.encode_utf16().flat_map(u16::to_le_bytes).collect();
    write(&installation, "data/rules/wide.yar", utf_16);
    write(&installation, "data/rules/latin.yar", b"// caf\xe9");
    let gateway = installation.serve();

    for (content, verdict) in [("text", "INCONCLUSIVE"), ("a MARKER", "FILE_FINDINGS")] {
        let job = analysed(&gateway, &[], "f", content.as_bytes()).await;
        assert_eq!(gateway.job(&job).await["verdict"], verdict);
        let path = format!("/v1/jobs/{job}/report");
        let report = &send(gateway.as_admin(Method::GET, &path)).await.body["report"];
        assert_eq!(listed(report, "gaps"), ["invalid_rules latin.yar"]);
        let detail = report["gaps"][0]["detail"].as_str().unwrap();
        assert!(detail.contains("save it as UTF-8"), "{detail}");
    }
}

#[tokio::test]
async fn a_key_link_or_folder_that_cannot_be_read_stalls_no_job_and_doctor_names_it() {
    let installation = installation();
    write(&installation, "data/trusted-keys/latin.pub", b"caf\xe9");
    let gateway = installation.serve();
    let job = analysed(&gateway, &[], "f", b"text").await;
    assert_eq!(gateway.job(&job).await["verdict"], "FILE_NO_FINDINGS");

    let rules = installation.path("data/rules");
    fs::create_dir_all(rules.join("folder.yar")).unwrap();
    symlink("nowhere", rules.join("link.yar")).unwrap();
    let job = analysed(&gateway, &[], "f", b"other text").await;
    let path = format!("/v1/jobs/{job}/report");
    let report = &send(gateway.as_admin(Method::GET, &path)).await.body["report"];
    assert_eq!(
        listed(report, "gaps"),
        ["invalid_rules folder.yar", "invalid_rules link.yar"]
    );

    let doctor = installation.run(&["doctor"], "");
    let printed = String::from_utf8(doctor.stdout).unwrap();
    assert!(!doctor.status.success());
    for name in ["latin.pub", "folder.yar", "link.yar"] {
        assert!(
            printed.contains(&format!("{name} cannot be read")),
            "{printed}"
        );
    }
}
