//! The admin's rule files, in whatever encoding an editor saved them.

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
