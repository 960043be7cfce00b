//! An alert that shows one event, and stands for several.

use sentinelsandbox_model::{Alert, Fidelity};

use super::target;

/// Keeps the event that is shown from clearing the others, or from lowering their priority.
pub fn mark_as_one_of_several(alert: &mut Alert) {
    if let Some(request) = &mut alert.request {
        target::mark_all(request, Fidelity::Cut);
    }
    forget_outcome(alert);
}

/// Drops what the log says became of the request, if that could lower its priority.
pub fn forget_outcome(alert: &mut Alert) {
    alert.blocked = alert.blocked.filter(|is_blocked| !is_blocked);
    alert.status = None;
}
