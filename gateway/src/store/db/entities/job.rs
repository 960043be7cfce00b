//! One replay of an alert, or one analysis of a file. Ids rise with time.

use sea_orm::entity::prelude::*;
use sea_orm::sea_query::ExprTrait;
use sentinelsandbox_engine::Effort;
use sentinelsandbox_engine::files::Analysis;

use crate::domain::{
    AlertId, ConnectorId, JobId, JobKind, JobState, Queue, Rank, ReceiptId, WorkerId,
};
use crate::support::id::new_id;

/// One row of the table.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "jobs")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: JobId,
    pub alert_id: AlertId,
    pub connector_id: ConnectorId,
    pub receipt_id: ReceiptId,
    /// The job that this one replays.
    pub parent_id: Option<JobId>,
    pub state: JobState,
    pub failures: i32,
    /// How often its worker vanished while holding it.
    pub interruptions: i32,
    /// When a queued job may start, or a running one loses its lease.
    pub due_at: i64,
    pub worker: Option<WorkerId>,
    /// How a file is analysed. With the next two, it stores the job's kind: read them through
    /// [`Model::kind`].
    pub analysis: Option<String>,
    /// What a model proposed, if this job is to try that: an `InvestigationSpec` for an alert, or a
    /// rule for a file.
    pub proposal: Option<String>,
    /// The twin that the alert is replayed on, if this job is to do that.
    pub twin: Option<String>,
    /// The least effort that may do for its alert, as [`effort_code`] gives it.
    pub effort: i32,
    pub rank: Rank,
}

/// The table declares no relation.
#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

impl Model {
    /// The first job of an alert or file, ready to be claimed.
    pub fn first(
        alert_id: &AlertId,
        connector_id: &ConnectorId,
        receipt_id: &ReceiptId,
        kind: &JobKind,
    ) -> Self {
        Self {
            id: alert_id.first_job(),
            alert_id: alert_id.clone(),
            connector_id: connector_id.clone(),
            receipt_id: receipt_id.clone(),
            parent_id: None,
            state: JobState::Queued,
            failures: 0,
            interruptions: 0,
            due_at: 0,
            worker: None,
            analysis: kind.analysis().map(|analysis| analysis.code().to_owned()),
            proposal: kind.proposal().map(str::to_owned),
            twin: kind.twin().map(str::to_owned),
            effort: effort_code(Effort::Quick),
            rank: Rank::First,
        }
    }

    /// A further job on this one's input, ready to be claimed.
    pub fn child(&self, kind: &JobKind) -> Self {
        let id: JobId = new_id();
        let queued = Self::first(&self.alert_id, &self.connector_id, &id.own_receipt(), kind);
        Self {
            id,
            parent_id: Some(self.id.clone()),
            // A model's proposal has no limit on its effort, and nobody waits for it.
            effort: if kind.is_proposal() {
                effort_code(Effort::Large)
            } else {
                self.effort
            },
            rank: if kind.is_proposal() {
                Rank::Last
            } else {
                Rank::First
            },
            ..queued
        }
    }

    /// What the job does.
    pub fn kind(&self) -> JobKind {
        if let Some(name) = self.twin.clone() {
            return JobKind::Twin { name };
        }
        match (&self.analysis, self.proposal.clone()) {
            (None, None) => JobKind::Alert,
            (None, Some(spec)) => JobKind::Investigation { spec },
            (Some(code), None) => JobKind::File(Analysis::from_code(code)),
            (Some(_), Some(rule)) => JobKind::RuleTrial { rule },
        }
    }
}

/// The number that stands for an effort. It rises with the effort.
pub fn effort_code(effort: Effort) -> i32 {
    match effort {
        Effort::Quick => 0,
        Effort::Slow => 1,
        _ => 2,
    }
}

/// Whether a job is in a state. The state is written into the SQL, where the database can see that
/// an index of only such jobs will do.
pub fn is_in_state(state: JobState) -> Expr {
    Expr::col((Entity, Column::State)).eq(Expr::Constant(state.into()))
}

/// The SQL for [`JobKind::queue`].
pub fn is_in_queue(queue: Queue) -> Expr {
    match queue {
        Queue::Alerts => Column::Analysis.is_null().and(Column::Twin.is_null()),
        Queue::Twins => Column::Twin.is_not_null(),
        Queue::Files => Column::Analysis.is_not_null(),
    }
}

/// The SQL for the opposite of [`JobKind::is_proposal`].
pub fn is_no_proposal() -> Expr {
    Column::Proposal.is_null()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_stored_in_its_columns_and_read_back() {
        let text = || "text".to_owned();
        for (kind, analysis, proposal) in [
            (JobKind::Alert, None, None),
            (JobKind::Twin { name: text() }, None, None),
            (JobKind::Investigation { spec: text() }, None, Some("text")),
            (JobKind::File(Analysis::Static), Some("static"), None),
            (JobKind::File(Analysis::Dynamic), Some("dynamic"), None),
            (
                JobKind::RuleTrial { rule: text() },
                Some("static"),
                Some("text"),
            ),
        ] {
            let row = Model::first(&new_id(), &new_id(), &new_id(), &kind);
            assert_eq!(row.analysis.as_deref(), analysis);
            assert_eq!(row.proposal.as_deref(), proposal);
            assert_eq!(row.kind(), kind);
        }
    }
}
