//! Short forms of values, for sentences and tables.

use std::time::Duration;

/// The program's name in the commands that advice suggests.
pub(crate) const fn program() -> &'static str {
    "drey"
}

/// In its two largest units, as kubectl does.
pub fn age(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h{}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_are_short() {
        let ages = [119, 120, 3660, 180_000].map(|seconds| age(Duration::from_secs(seconds)));
        assert_eq!(ages, ["119s", "2m", "1h1m", "2d2h"]);
    }
}
