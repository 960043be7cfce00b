//! A plan with only some of its inputs, and the way back from its report to the whole plan.

use sentinelsandbox_protocol::replay::{Input, Plan, PlanPosition, ReplayFinding, Report};

/// A position that is in no plan. A report that points outside its own goes on doing so.
const NOWHERE: usize = usize::MAX;

pub struct Excerpt<'a> {
    pub plan: Plan<&'a Input>,
    /// The position in the whole plan of each of its inputs.
    positions: Vec<usize>,
}

impl<'a> Excerpt<'a> {
    pub fn all_of(whole: &'a Plan) -> Self {
        Self::of(whole, 0..whole.inputs.len())
    }

    /// The inputs at these positions, which must rise.
    pub fn of(whole: &'a Plan, positions: impl IntoIterator<Item = usize>) -> Self {
        let mut positions = Vec::from_iter(positions);
        positions.retain(|position| *position < whole.inputs.len());
        let example = whole.example_input;
        let plan = Plan {
            turns: whole.turns.clone(),
            inputs: positions.iter().map(|at| &whole.inputs[*at]).collect(),
            host: whole.host.clone(),
            deadline_ms: whole.deadline_ms,
            explain: whole.explain,
            example_input: positions.iter().position(|at| Some(*at) == example),
            trials_so_far: 0,
        };
        Self { plan, positions }
    }

    /// Makes a report on this excerpt point into the whole plan.
    pub fn widen(&self, mut report: Report) -> Report {
        let widen = |input: &mut usize| *input = *self.positions.get(*input).unwrap_or(&NOWHERE);
        let trials = report
            .transcript
            .iter_mut()
            .chain(&mut report.deciding_trial);
        let positions = trials.map(|trial| &mut trial.position);
        for position in positions.chain(position_in(&mut report.finding)) {
            widen(&mut position.input);
        }
        report.harmless.iter_mut().for_each(widen);
        report.unsettled.iter_mut().for_each(widen);
        report
    }
}

fn position_in(finding: &mut ReplayFinding) -> Option<&mut PlanPosition> {
    match finding {
        ReplayFinding::Effect { position, .. }
        | ReplayFinding::ControlFailed { position }
        | ReplayFinding::Withheld { position, .. } => Some(position),
        ReplayFinding::NoEffect
        | ReplayFinding::Deferred(_)
        | ReplayFinding::TimedOut
        | ReplayFinding::Crashed => None,
    }
}
