//! What an analyst does to jobs in the queue, to one or to many at once.

use sentinelsandbox_engine::Verdict;

use crate::support::name::Name;

/// One act.
pub enum Act {
    Close,
    Reopen,
    /// Gives the jobs to a user, or to nobody.
    Assign(Option<Name>),
    /// Only adds the note.
    Note,
    Overrule(Verdict),
}

/// An act, and the analyst's note on it.
pub struct Work {
    pub act: Act,
    pub note: Option<String>,
}

impl Work {
    /// Whether it takes jobs out of the open queue.
    pub fn dismisses(&self) -> bool {
        match self.act {
            Act::Close => true,
            Act::Overrule(verdict) => verdict.is_cleared(),
            Act::Reopen | Act::Assign(_) | Act::Note => false,
        }
    }

    /// Whether it makes no sense without its note.
    pub fn needs_note(&self) -> bool {
        matches!(self.act, Act::Note | Act::Overrule(_))
    }
}
