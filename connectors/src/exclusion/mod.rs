//! Where the WAF's rules fired, and drafts of Core Rule Set exclusions for those places.

mod draft;
mod site;

pub use self::draft::file;
pub use self::site::{RuleSite, RuleSite as Place};
