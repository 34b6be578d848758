//! Whoever is told how an edit gets on.

use std::time::Duration;

use drey_core::Standing;

use crate::output::{self, FAINT, PLAIN, paint, style_of};

pub trait Audience {
    /// A step of the operator's. It has no standing while the operator has not been heard from.
    fn step(&self, elapsed: Duration, standing: Option<Standing>, text: &str);

    fn remark(&self, text: &str);
}

/// Standard error. Each line starts with this label.
pub(super) struct Terminal<'a>(pub(super) &'a str);

impl Audience for Terminal<'_> {
    fn step(&self, elapsed: Duration, standing: Option<Standing>, text: &str) {
        let time = paint(FAINT, format!("{:>5}s", elapsed.as_secs()));
        output::say(&format!("{time}  {}{}\n", self.0, paint(standing.map_or(FAINT, style_of), text)));
    }

    fn remark(&self, text: &str) {
        output::say(&format!("{}{}\n", self.0, paint(PLAIN, text)));
    }
}
