//! The first stage. A webhook is admitted, normalised, and stored with its jobs before it is
//! answered.

mod admit;
mod entra;
mod error;
mod normalise;
mod pasted;
mod queue;
mod refusals;
mod sender;

pub use admit::{admit, check_source};
pub use error::AuthError;
pub use normalise::{BodyTerms, normalise};
pub use pasted::read_pasted;
pub use queue::IntakeQueue;
pub use refusals::RefusalCounter;
pub use sender::{Authenticated, Credentials};
