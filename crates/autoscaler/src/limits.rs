//! Quotas and the nodes' room. A scale-up that does not fit is cut to the largest that does.

use drey_api::config::MemorySize;
use drey_api::options;
use drey_flink::keys;

use crate::context::{Context, Plan};
use crate::memory::Tuner;
use crate::outcome::Report;
use crate::slots::{groups, slots_each, task_managers};
use crate::{Event, Verdict};

#[derive(Clone, Copy)]
enum Obstacle {
    Cpu(f64),
    Memory(MemorySize),
    UnknownSize,
    Room(u32),
}

fn obstacle(context: &Context, plan: &Plan, tuner: &Tuner) -> Option<Obstacle> {
    let settings = context.settings;
    let wanted = task_managers(context, plan);
    let added = wanted.checked_sub(task_managers(context, &context.current())).filter(|added| *added > 0)?;
    let cores = settings.get(&keys::TM_CPU).filter(|cores| *cores > 0.0).unwrap_or_else(|| slots_each(context).into());
    // Three times 0.1 is a little more than 0.3.
    let cpu = settings.get(&options::CPU_QUOTA).filter(|quota| cores * f64::from(wanted) > quota + 1e-9);
    let memory = settings.get(&options::MEMORY_QUOTA).and_then(|quota| match tuner.process_size(plan) {
        Some(size) => (size.0.saturating_mul(wanted.into()) > quota.0).then_some(Obstacle::Memory(quota)),
        None => Some(Obstacle::UnknownSize),
    });
    cpu.map(Obstacle::Cpu).or(memory).or(context.room.filter(|room| added > *room).map(Obstacle::Room))
}

pub(crate) fn fit(context: &Context, wanted: Plan, tuner: &Tuner, report: &mut Report) -> Plan {
    let Some(mut in_the_way) = obstacle(context, &wanted, tuner) else { return wanted };
    let current = context.current();
    let steps = wanted.iter().zip(&current).map(|(wanted, now)| wanted.saturating_sub(*now)).max().unwrap_or(0);
    // All vertices go the same share of their way, since the slowest one sets the job's pace.
    let part = |step: u32| -> Plan {
        let way = |(wanted, now): (&u32, &u32)| *wanted.min(now) + wanted.saturating_sub(*now) * step / steps.max(1);
        wanted.iter().zip(&current).map(way).collect()
    };
    let (mut fits, mut too_far) = (0, steps);
    while fits + 1 < too_far {
        let step = fits.midpoint(too_far);
        match obstacle(context, &part(step), tuner) {
            Some(found) => (too_far, in_the_way) = (step, found),
            None => fits = step,
        }
    }

    let shares = groups(context, &part(fits));
    let filled = context.job.vertices.iter().zip(&wanted).map(|(vertex, wanted)| {
        let most = (*wanted).min(shares[&vertex.slot_sharing_group.as_deref()]);
        // Subtasks that do not lighten the busiest one are not worth their slots.
        let is_as_good = |fewer: &u32| vertex.effective(*fewer) >= vertex.effective(most);
        (vertex.parallelism..most).find(is_as_good).unwrap_or(most)
    });
    let plan = Some(filled.collect()).filter(|plan| obstacle(context, plan, tuner).is_none());
    let plan = plan.unwrap_or_else(|| part(fits));
    let plan = if plan.iter().zip(&current).any(|(new, now)| new > now) { plan } else { current };

    let (verdict, reason, cause) = in_the_way.explain();
    let (needs, gets) = (task_managers(context, &wanted), task_managers(context, &plan));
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
