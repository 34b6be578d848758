//! The slots and TaskManagers that a plan takes.

use std::collections::BTreeMap;

use drey_flink::keys;

use crate::context::{Context, Plan};
use crate::number::count;

/// The slots that each vertex's slot sharing group takes under `plan`, by group.
pub(crate) fn groups<'a>(context: &Context<'a>, plan: &Plan) -> BTreeMap<Option<&'a str>, u32> {
    let mut slots = BTreeMap::new();
    for (vertex, parallelism) in context.job.vertices.iter().zip(plan) {
        let most: &mut u32 = slots.entry(vertex.slot_sharing_group.as_deref()).or_default();
        *most = (*most).max(*parallelism);
    }
    slots
}

pub(crate) fn slots(context: &Context, plan: &Plan) -> u32 {
    // Older Flink does not name the groups, and only the slots in use show that none are shared.
    let shares_none = context.job.vertices.iter().all(|vertex| vertex.slot_sharing_group.is_none())
        && count(context.job.cluster.slots_used) == context.current().iter().sum::<u32>();
    if shares_none { plan.iter().sum() } else { groups(context, plan).values().sum() }
}

pub(crate) fn slots_each(context: &Context) -> u32 {
    context.settings.get(&keys::SLOTS).0.try_into().unwrap_or(u32::MAX)
}

pub(crate) fn task_managers(context: &Context, plan: &Plan) -> u32 {
    slots(context, plan).div_ceil(slots_each(context))
}
