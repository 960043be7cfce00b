//! `ship`, through rotations, restarts and outages.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::{append, assert_receives, cut_line, gzip, jobs, line};
use crate::support::nginx::Nginx;
use crate::support::product::{Background, Installation, Server};
use crate::support::{CLEARED, REPRODUCED, eventually, free_address};

/// A gateway's installation with one connector, and an address that it keeps across restarts.
struct Site {
    installation: Installation,
    address: String,
    url: String,
    log: PathBuf,
}

impl Site {
    fn new() -> Self {
        let installation = Installation::embedded();
        let connector = installation.add_connector("waf", "generic", &[]);
        fs::write(installation.path("secret"), connector.secret + "\n").unwrap();
        let address = free_address().to_string();
        Self {
            url: format!("http://{address}{}", connector.path),
            log: installation.path("waf.log"),
            address,
            installation,
        }
    }

    fn serve(&self) -> Server {
        self.installation
            .start(&[], &["serve", "--listen", &self.address])
    }

    fn ship(&self) -> Command {
        let mut command =
            self.installation
                .command(&["ship", "--url", &self.url, "--secret-file", "secret"]);
        command.arg(&self.log);
        command
    }

    fn follow(&self) -> Background {
        let warnings = File::create(self.installation.path("ship.warnings")).unwrap();
        Background::start(self.ship().stdout(Stdio::null()).stderr(warnings))
    }

    fn warnings(&self) -> String {
        fs::read_to_string(self.installation.path("ship.warnings")).unwrap()
    }

    fn once(&self, flags: &[&str]) -> Output {
        self.ship().arg("--once").args(flags).output().unwrap()
    }

    #[track_caller]
    fn assert_sends(&self, count: usize) {
        let output = self.once(&[]);
        let said = String::from_utf8_lossy(&output.stdout);
        assert_eq!(
            said,
            format!("alerts sent: {count}, left out: 0\n"),
            "{output:?}"
        );
    }
}

fn rotated(log: &Path, mark: &str) -> PathBuf {
    log.with_added_extension(mark)
}

#[tokio::test]
async fn each_kind_of_rotation_loses_nothing_and_repeats_nothing() {
    let site = Site::new();
    let (gateway, log) = (site.serve(), &site.log);
    append(log, &line("a"));
    site.assert_sends(1);
    site.assert_sends(0);

    // Renamed, while the writer still has it open.
    append(log, &line("b"));
    fs::rename(log, rotated(log, "1")).unwrap();
    append(&rotated(log, "1"), &line("c"));
    append(log, &line("d"));
    site.assert_sends(3);

    // Copied and emptied, and then grown past its former length.
    append(log, &line("e"));
    fs::rename(rotated(log, "1"), rotated(log, "2")).unwrap();
    fs::copy(log, rotated(log, "1")).unwrap();
    fs::write(log, [line("f"), line("g"), line("h")].concat()).unwrap();
    site.assert_sends(4);

    // Packed at once.
    append(log, &line("i"));
    fs::write(rotated(log, "20261226.gz"), gzip(&fs::read(log).unwrap())).unwrap();
    fs::remove_file(log).unwrap();
    append(log, &line("j"));
    site.assert_sends(2);
    site.assert_sends(0);
    assert_receives(
        &gateway,
        &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"],
    )
    .await;
}

#[tokio::test]
async fn an_unfinished_line_waits_and_a_cut_one_holds_up_nothing() {
    let site = Site::new();
    let gateway = site.serve();
    append(&site.log, &line("old"));
    assert!(site.once(&["--from-end"]).status.success());

    let slow = line("a");
    append(&site.log, &slow[..20]);
    site.assert_sends(0);
    append(&site.log, &[&slow[20..], &cut_line(), &line("b")].concat());
    let output = site.once(&[]);
    assert_eq!(output.stdout, b"alerts sent: 2, left out: 1\n");
    assert!(!output.status.success());
    site.assert_sends(0);
    assert_receives(&gateway, &["a", "b"]).await;
}

#[tokio::test]
async fn a_refused_secret_keeps_the_position() {
    let site = Site::new();
    let gateway = site.serve();
    let secret_file = site.installation.path("secret");
    let secret = fs::read(&secret_file).unwrap();
    let other = site.installation.add_connector("other", "generic", &[]);
    append(&site.log, &line("a"));

    fs::write(&secret_file, other.secret).unwrap();
    let refused = site.once(&[]);
    assert!(
        String::from_utf8_lossy(&refused.stderr).contains("401"),
        "{refused:?}"
    );
    fs::write(&secret_file, secret).unwrap();
    site.assert_sends(1);
    assert_receives(&gateway, &["a"]).await;
}

#[tokio::test]
async fn a_real_waf_s_log_reaches_verdicts_across_a_rotation_and_restarts() {
    if !Nginx::is_installed() {
        return;
    }
    let mut waf = Nginx::waf("").await;
    let site = Site {
        log: waf.audit_log(),
        ..Site::new()
    };
    let visit = |waf: &Nginx, target: &str| {
        waf.exchange(&format!(
            "GET {target} HTTP/1.1\r\nHost: shop.example.com\r\nAccept: */*\r\nUser-Agent: Mozilla/5.0\r\nConnection: close\r\n\r\n"
        ));
    };
    let (gateway, shipper) = (site.serve(), site.follow());
    visit(&waf, "/first?id=1+OR+1%3D1");
    eventually("the first arrives", async || {
        jobs(&gateway).await.len() == 1
    })
    .await;

    drop(gateway);
    visit(&waf, "/outage?q=our+credit+union+select+plan");
    eventually("the outage is noticed", async || {
        site.warnings().contains("trying again")
    })
    .await;
    fs::rename(&site.log, rotated(&site.log, "1")).unwrap();
    visit(&waf, "/renamed?q=%3Cscript%3Ealert(1)%3C/script%3E");
    waf.restart().await;
    visit(&waf, "/reopened?id=2+OR+2%3D2");
    let gateway = site.serve();
    eventually("the backlog arrives", async || {
        jobs(&gateway).await.len() == 4
    })
    .await;

    drop(shipper);
    visit(&waf, "/unwatched?id=3+OR+3%3D3");
    let _shipper = site.follow();
    eventually("all are judged", async || {
        let jobs = jobs(&gateway).await;
        jobs.len() >= 5 && jobs.iter().all(|job| job["state"] == "done")
    })
    .await;

    let jobs = jobs(&gateway).await;
    let verdicts = jobs
        .iter()
        .map(|job| [&job["alert"]["path"], &job["verdict"]].map(|text| text.as_str().unwrap()));
    let mut verdicts = Vec::from_iter(verdicts);
    verdicts.sort_unstable();
    assert_eq!(
        verdicts,
        [
            ["/first", REPRODUCED],
            ["/outage", CLEARED],
            ["/renamed", REPRODUCED],
            ["/reopened", REPRODUCED],
            ["/unwatched", REPRODUCED],
        ]
    );
}
