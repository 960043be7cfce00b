//! The queue that real WordPress makes behind the Core Rule Set: how much of it is left for a person to look at, and how
//! much the gateway's exclusions take away. With `--nocapture` it prints each figure, under the alerts that missed it.

mod attacks;
mod audit;
mod editor;
mod figures;
mod judging;
mod site;
mod traffic;
mod tuning;
mod visitor;
mod week;
mod work;

use crate::support::needs;
use crate::support::nginx::Nginx;
use crate::support::product::Installation;
use crate::twins::wordpress;
use figures::Figures;
use site::Site;
use traffic::Traffic;
use week::Week;

#[tokio::test]
#[ignore = "slow"]
async fn ordinary_work_leaves_the_queue_and_attacks_stay_in_it() {
    if !(Nginx::is_installed() && needs::program("chromedriver", "--version")) {
        return;
    }
    let (Some(image), Some(installation)) = (wordpress::image(), needs::full_image()) else {
        return;
    };
    let site = Site::start(&image).await;
    let before = Traffic::record(&site, &Week::first(), "").await;
    let alarms = before.false_alarms().len();
    assert!(alarms >= 50, "the work raised only {alarms} alerts");
    if let Some(attack) = before.passed_attacks().first() {
        panic!("an attack raised no alert: {attack}");
    }

    let mut figures = Figures::default();
    measure_priorities(&mut figures, &installation, &image, &before);

    let exclusions = tuning::exclusions_for(&installation, before.relevant_log()).await;
    let after = Traffic::record(&site, &Week::second(), &exclusions).await;
    measure_tuning(&mut figures, &before, &after);
    figures.assert_all_met();
}

fn measure_priorities(
    figures: &mut Figures,
    installation: &Installation,
    image: &str,
    traffic: &Traffic,
) {
    let alarms = traffic.false_alarms();
    let quiet = judging::count_quiet(installation, &alarms, &[]);
    figures.expect("False alarms at low or none", quiet, alarms.len(), 80);

    let twin = judging::write_twin(installation, image);
    let quiet = judging::count_quiet(installation, &alarms, &["--twin", twin]);
    let what = "False alarms at low or none, with a twin";
    figures.expect(what, quiet, alarms.len(), 95);

    let attacks = Vec::from_iter(&traffic.attacks);
    let ranked = judging::count_ranked_as_attacks(installation, &attacks);
    let what = "Attacks at medium or above, or probes that got 404";
    figures.expect(what, ranked, attacks.len(), 100);
}

fn measure_tuning(figures: &mut Figures, before: &Traffic, after: &Traffic) {
    let (alarms, left) = (before.false_alarms().len(), after.false_alarms());
    for record in &left {
        println!("  {record}");
    }
    let fewer = alarms.saturating_sub(left.len());
    figures.expect("Fewer false alarms after tuning", fewer, alarms, 70);

    let (attacks, passed) = (after.attacks.len(), after.passed_attacks());
    for record in &passed {
        println!("  {record}");
    }
    let what = "Attacks over the threshold after tuning";
    figures.expect(what, attacks - passed.len(), attacks, 100);
}
