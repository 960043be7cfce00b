//! The checks that a drafted rule must pass before an admin can put it to use.

use anyhow::{Result, bail, ensure};
use sentinelsandbox_engine::files::{Concern, Obstacle};

use crate::audit::Actor;
use crate::domain::{Advice, AdviceId, AdvicePurpose, DRAFT_RULE_NAME};
use crate::store::Store;
use crate::support::error::UserError;

/// Puts a drafted rule to use, once a sandbox has compiled it and it has matched the file that it
/// was written for.
pub async fn approve_rule(store: &Store, actor: &Actor, id: &AdviceId) -> Result<()> {
    let Some(Advice {
        purpose: AdvicePurpose::Rule,
        text: Some(shown),
        follow_up: Some(trial_id),
        ..
    }) = store.advice_by_id(id).await?
    else {
        bail!(UserError::Missing("drafted rule"));
    };
    let Some(report) = store.file_report(&trial_id).await? else {
        bail!(UserError::conflict(
            "the rule is still being tried; wait a moment"
        ));
    };
    let is_broken = report
        .gaps
        .iter()
        .any(|gap| gap.code == Obstacle::InvalidRules);
    ensure!(!is_broken, UserError::conflict("the rule does not compile"));
    let from_draft = format!("{DRAFT_RULE_NAME}/");
    let matched = report
        .findings
        .iter()
        .any(|found| found.code == Concern::RuleMatch && found.detail.starts_with(&from_draft));
    ensure!(
        matched,
        UserError::conflict("the rule does not match the file that it was written for")
    );
    let trial = store.job(&trial_id).await?;
    ensure!(
        trial.kind.proposal() == Some(shown.as_str()),
        "the rule that was tried is not the one shown"
    );
    store.save_rule(actor, id, &shown).await
}
