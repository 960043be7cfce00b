//! The keys in the origin of an alert from Sentinel.

/// The incident's resource id.
pub const INCIDENT: &str = "incident";
/// The id of Sentinel's alert. Present only if our one alert holds all that it was raised on.
pub const WHOLE_ALERT: &str = "whole_alert";
