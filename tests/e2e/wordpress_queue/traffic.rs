//! A week's work and then the attacks, as the WAF logged them.

use super::audit::{self, Record};
use super::site::Site;
use super::week::Week;
use super::{attacks, work};
use crate::support::cases::HOST;
use crate::support::chromium::Chromium;
use crate::support::eventually;
use crate::support::nginx::Nginx;

/// Only their order in the log tells the two apart, so nothing in a request gives it away.
pub struct Traffic {
    pub legitimate: Vec<Record>,
    pub attacks: Vec<Record>,
}

impl Traffic {
    /// Sends it through a new WAF that has these rules ahead of the Core Rule Set.
    pub async fn record(site: &Site, week: &Week, own_rules: &str) -> Self {
        let mut waf = Nginx::waf_before(&site.socket(), own_rules).await;
        // A new browser has an empty cache, so each week asks for the same files.
        let browser = Chromium::start_for(HOST, waf.address).await.unwrap();
        work::carry_out(&browser, week).await;
        drop(browser);
        // Otherwise a request that the browser left open could be logged among the attacks.
        waf.restart().await;
        let legitimate = audit::read(&waf);

        let requests = attacks::all();
        for request in &requests {
            waf.exchange(request);
        }
        eventually("each attack is logged", async || {
            audit::read(&waf).len() == legitimate.len() + requests.len()
        })
        .await;
        Self {
            attacks: audit::read(&waf).split_off(legitimate.len()),
            legitimate,
        }
    }

    /// The legitimate requests that a blocking WAF would have refused.
    pub fn false_alarms(&self) -> Vec<&Record> {
        let records = self.legitimate.iter();
        Vec::from_iter(records.filter(|record| record.is_over_threshold()))
    }

    /// The attacks that a blocking WAF would have let through.
    pub fn passed_attacks(&self) -> Vec<&Record> {
        let records = self.attacks.iter();
        Vec::from_iter(records.filter(|record| !record.is_over_threshold()))
    }

    /// The log as a site would keep it: the requests on which any rule fired.
    pub fn relevant_log(&self) -> Vec<u8> {
        let records = self.legitimate.iter().chain(&self.attacks);
        audit::join(records.filter(|record| !record.rules().is_empty()))
    }
}
