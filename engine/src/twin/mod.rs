//! Replays a request on a twin: a throw-away copy of the user's own application.
//!
//! A [`Twin`] is an admin's description of that application. A [`TwinSession`] runs it, and gives a
//! [`TwinAnswer`] for each alert. That answer stands beside the fixtures' verdict, and never changes
//! it.
//!
//! | File | Holds |
//! |---|---|
//! | `file`, `site`, `skeleton` | The description, the requests that it asks for, and a draft of one |
//! | `slots`, `suspects`, `replay_plan` | From an alert to its request and its control |
//! | `containers`, `session` | Running the application and its database, and one alert on them |
//! | `decision`, `remainder` | The rules that decide what came of it, and what the fixtures must clear besides |
//! | `settings` | Which images a worker lets a twin have |

mod containers;
mod decision;
mod file;
mod remainder;
mod replay_plan;
mod session;
mod settings;
mod site;
mod skeleton;
mod slots;
mod suspects;

pub use containers::TwinError;
pub use file::{TWIN_SCHEMA, Twin};
pub use sentinelsandbox_model::{TWIN_LIMITATION, TwinAnswer, TwinEvidence, TwinResult};
pub use session::TwinSession;
pub use settings::TwinSettings;
pub use skeleton::{skeleton_from_compose, skeleton_from_image};

#[cfg(fuzzing)]
pub(crate) fn fuzz(request: &crate::Request) {
    let pieces = slots::pieces_of(request);
    for slot in slots::slots_in(&pieces) {
        assert!(pieces[slot.piece].bytes.get(slot.range).is_some());
    }
}
