use std::time::Duration;

use crate::config::Positive;
use crate::declare_options;

declare_options! {
    table DRAIN_OPTIONS;

    /// When a node is drained, move the application off it in one restart. It needs the chart's `drainGuard.enabled`.
    Resource DRAIN_GUARD: bool = "drey.drain.guard", "false";
    /// How long the eviction of a pod is held at most.
    Operator DRAIN_DEADLINE: Duration = "drey.drain.deadline", "90 s";
    /// How many jobs move at once, until the deadline is near.
    Operator PARALLEL_MOVES: Positive = "drey.drain.parallel-moves", "3";
    /// Start a move when a node is cordoned or is tainted for removal. It needs `list` and `watch` on nodes.
    Operator WATCH_NODES: bool = "drey.drain.watch-nodes", "false";
    /// Give an application a PodDisruptionBudget that lets this many of its pods be down.
    Resource MAX_UNAVAILABLE: Option<usize> = "drey.disruption-budget.max-unavailable";
}
