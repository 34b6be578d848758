//! A job's savepoints and checkpoints.

use drey_api::ResourceRef;
use drey_cli::Known;
use drey_explain::account::as_word;
use maud::{Markup, html};

use super::parts::{ago, or_dash, table};
use crate::address;

/// With a `job`, each that lasts has a link to restore it.
pub(crate) fn snapshots(known: &[Known], job: Option<&ResourceRef>) -> Markup {
    let row = |known: &Known| {
        let restore = job.zip(known.path.as_ref()).filter(|_| !known.is_transient);
        [
            html! { (known.snapshot_type.noun()) },
            or_dash(known.time.map(ago)),
            html! { (as_word(known.state.as_str())) },
            or_dash(known.resource.as_ref()),
            or_dash(known.path.as_ref().map(|path| html! { code.wrap { (path) } })),
            html! { @if let Some((job, path)) = restore { a.button href=(address::action("restore", job, &[("from", path)])) { "Restore…" } } },
        ]
    };
    let rows: Vec<_> = known.iter().map(row).collect();
    table(["Type", "Age", "State", "Resource", "Path", ""], &rows, "No savepoint or checkpoint is known.")
}
