//! The stacked bars of the overview and of a period's report.

/// One stacked bar.
pub struct Bar {
    pub label: String,
    pub total: i64,
    pub segments: Vec<Segment>,
}

/// A part of a bar. Its start and length are out of 100.
pub struct Segment {
    pub tone: &'static str,
    pub count: i64,
    pub start: f64,
    pub length: f64,
}

impl Bar {
    /// A bar of parts that each have a tone and a count. A total of `scale` fills its length.
    pub fn new(
        label: String,
        parts: impl IntoIterator<Item = (&'static str, i64)>,
        scale: i64,
    ) -> Self {
        let percent = |count: i64| count as f64 * 100.0 / scale.max(1) as f64;
        let mut total = 0;
        let mut segments = Vec::new();
        for (tone, count) in parts.into_iter().filter(|(_, count)| *count > 0) {
            segments.push(Segment {
                tone,
                count,
                start: percent(total),
                length: percent(count),
            });
            total += count;
        }
        Self {
            label,
            total,
            segments,
        }
    }
}
