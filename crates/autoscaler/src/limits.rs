//! Quotas and the nodes' room. A scale-up that does not fit is cut to the largest that does.

use std::collections::BTreeMap;

use drey_api::config::MemorySize;
use drey_api::options;
use drey_flink::keys;

use crate::job::{Look, Plan};
use crate::memory::Tuner;
use crate::number::count;
use crate::outcome::Report;
use crate::{Event, Verdict};

/// The slots that each vertex's slot sharing group takes under `plan`, by group.
fn groups<'a>(look: &Look<'a>, plan: &Plan) -> BTreeMap<Option<&'a str>, u32> {
    let mut slots = BTreeMap::new();
    for (vertex, parallelism) in look.job.vertices.iter().zip(plan) {
        let most: &mut u32 = slots.entry(vertex.slot_sharing_group.as_deref()).or_default();
        *most = (*most).max(*parallelism);
    }
    slots
}

pub(crate) fn slots(look: &Look, plan: &Plan) -> u32 {
    // Older Flink does not name the groups, and only the slots in use show that none are shared.
    let shares_none = look.job.vertices.iter().all(|vertex| vertex.slot_sharing_group.is_none())
        && count(look.job.cluster.slots_used) == look.current().iter().sum::<u32>();
    if shares_none { plan.iter().sum() } else { groups(look, plan).values().sum() }
}

pub(crate) fn slots_each(look: &Look) -> u32 {
    look.settings.get(&keys::SLOTS).0.try_into().unwrap_or(u32::MAX)
}

pub(crate) fn task_managers(look: &Look, plan: &Plan) -> u32 {
    slots(look, plan).div_ceil(slots_each(look))
}

#[derive(Clone, Copy)]
enum Obstacle {
    Cpu(f64),
    Memory(MemorySize),
    UnknownSize,
    Room(u32),
}

fn obstacle(look: &Look, plan: &Plan, tuner: &Tuner) -> Option<Obstacle> {
    let settings = look.settings;
    let wanted = task_managers(look, plan);
    let added = wanted.checked_sub(task_managers(look, &look.current())).filter(|added| *added > 0)?;
    let cores = settings.get(&keys::TM_CPU).filter(|cores| *cores > 0.0).unwrap_or_else(|| slots_each(look).into());
    // Three times 0.1 is a little more than 0.3.
    let cpu = settings.get(&options::CPU_QUOTA).filter(|quota| cores * f64::from(wanted) > quota + 1e-9);
    let memory = settings.get(&options::MEMORY_QUOTA).and_then(|quota| match tuner.process_size(plan) {
        Some(size) => (size.0.saturating_mul(wanted.into()) > quota.0).then_some(Obstacle::Memory(quota)),
        None => Some(Obstacle::UnknownSize),
    });
    cpu.map(Obstacle::Cpu).or(memory).or(look.room.filter(|room| added > *room).map(Obstacle::Room))
}

pub(crate) fn fit(look: &Look, wanted: Plan, tuner: &Tuner, report: &mut Report) -> Plan {
    let Some(mut in_the_way) = obstacle(look, &wanted, tuner) else { return wanted };
    let current = look.current();
    let steps = wanted.iter().zip(&current).map(|(wanted, now)| wanted.saturating_sub(*now)).max().unwrap_or(0);
    // All vertices go the same share of their way, since the slowest one sets the job's pace.
    let part = |step: u32| -> Plan {
        let way = |(wanted, now): (&u32, &u32)| *wanted.min(now) + wanted.saturating_sub(*now) * step / steps.max(1);
        wanted.iter().zip(&current).map(way).collect()
    };
    let (mut fits, mut too_far) = (0, steps);
    while fits + 1 < too_far {
        let step = fits.midpoint(too_far);
        match obstacle(look, &part(step), tuner) {
            Some(found) => (too_far, in_the_way) = (step, found),
            None => fits = step,
        }
    }

    let shares = groups(look, &part(fits));
    let filled = look.job.vertices.iter().zip(&wanted).map(|(vertex, wanted)| {
        let most = (*wanted).min(shares[&vertex.slot_sharing_group.as_deref()]);
        // Subtasks that do not lighten the busiest one are not worth their slots.
        let is_as_good = |fewer: &u32| vertex.effective(*fewer) >= vertex.effective(most);
        (vertex.parallelism..most).find(is_as_good).unwrap_or(most)
    });
    let plan = Some(filled.collect()).filter(|plan| obstacle(look, plan, tuner).is_none());
    let plan = plan.unwrap_or_else(|| part(fits));
    let plan = if plan.iter().zip(&current).any(|(new, now)| new > now) { plan } else { current };

    let (verdict, reason, cause) = in_the_way.explain();
    let (needs, gets) = (task_managers(look, &wanted), task_managers(look, &plan));
    let words = format!("The job needs {needs} TaskManagers and gets {gets}, because {cause}.");
    report.refuse(verdict, Event::warning(reason, words).keyed(reason));
    plan
}

impl Obstacle {
    fn explain(self) -> (Verdict, &'static str, String) {
        let (cpu, memory) = (options::CPU_QUOTA.key(), options::MEMORY_QUOTA.key());
        let quota = |cause| (Verdict::Quota, "ResourceQuotaReached", cause);
        match self {
            Self::Cpu(cores) => quota(format!("{cpu} is {cores}; raise it to allow more")),
            Self::Memory(size) => quota(format!("{memory} is {size}; raise it to allow more")),
            Self::UnknownSize => quota(format!("{memory} cannot be checked; set {}", keys::TM_PROCESS_MEMORY.key())),
            Self::Room(room) => {
                let cause = format!("the nodes that it may use have room for {room} more; add nodes, or free some");
                (Verdict::NoRoom, "ClusterCapacityReached", cause)
            }
        }
    }
}
