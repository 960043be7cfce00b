//! How much of the machine an alert may have.

use sentinelsandbox_model::Alert;
use sentinelsandbox_model::inputs::Inputs;

/// The deadline of a quick replay. Most take a hundredth of it.
pub const QUICK_DEADLINE_MS: u64 = 250;
const QUICK_ALERT_BYTES: usize = 64 << 10;
const QUICK_INPUTS: usize = 1000;
/// The size of an alert, and of all its inputs, above which it is large.
const LARGE_ALERT_BYTES: usize = 256 << 10;
const LARGE_INPUT_BYTES: usize = 1 << 20;

/// What judging an alert may cost, from least to most. Every effort that gives a verdict gives the
/// same one, so a caller can let cheap alerts pass dear ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effort {
    /// A few megabytes and a quarter of a second, in a sandbox that stays clean.
    Quick,
    /// The policy's whole deadline, and interpreters that use up a container.
    Slow,
    /// Also as much memory as the largest alert takes, which is about 100 MB.
    Large,
}

impl Effort {
    /// The least effort that may do for an alert of this many bytes.
    pub fn for_size(bytes: usize) -> Self {
        if bytes > LARGE_ALERT_BYTES {
            Self::Large
        } else if bytes > QUICK_ALERT_BYTES {
            Self::Slow
        } else {
            Self::Quick
        }
    }

    /// An alert's inputs, or the greater effort that they need.
    pub(super) fn inputs_of(self, alert: &Alert) -> Result<Inputs, Self> {
        if self == Self::Large {
            return Ok(Inputs::of(alert));
        }
        let least = Self::for_size(alert.size());
        if least > self {
            return Err(least);
        }
        let inputs = Inputs::if_under(alert, LARGE_INPUT_BYTES).ok_or(Self::Large)?;
        if self == Self::Quick && inputs.candidates.len() > QUICK_INPUTS {
            return Err(Self::Slow);
        }
        Ok(inputs)
    }
}
