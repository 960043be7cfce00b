//! Clear only what was seen: how much of a request its log holds, and how much it must hold.

mod fidelity;
mod missing;
mod names;

pub use missing::is_flagged_part_whole;
