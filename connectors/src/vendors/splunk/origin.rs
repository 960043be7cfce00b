//! The keys in the origin of an alert from Splunk.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::pattern;

/// The id of the notable event in Enterprise Security. A row has it under the same name.
pub const EVENT_ID: &str = "event_id";
/// Present if other rows came with the same notable event, so that no one verdict speaks for it.
pub const SHARES_NOTABLE: &str = "shares_notable";

/// Whether a text is a notable event's id. It ends in a digest or, since version 8, may end in a time.
///
/// The id comes from an alert and goes into a search, so nothing but its exact shape passes.
pub fn is_event_id(id: &str) -> bool {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}@@notable@@
            ([[:xdigit:]]{32} | time[0-9]{1,20})$",
        )
    });
    SHAPE.is_match(id)
}
