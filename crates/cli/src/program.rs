//! The name that the program runs under.

use std::path::Path;

pub(crate) const PLUGIN_FILE: &str = "kubectl-flink";

pub fn is_plugin() -> bool {
    std::env::args_os().next().is_some_and(|name| Path::new(&name).file_stem().is_some_and(|stem| stem == PLUGIN_FILE))
}

/// What the user types to run it.
pub(crate) fn program() -> &'static str {
    if is_plugin() { "kubectl flink" } else { "drey" }
}
