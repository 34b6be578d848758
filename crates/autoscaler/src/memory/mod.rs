//! Fits the TaskManagers' memory to what they use, within the size that the user gave.
//!
//! New memory settings cost a redeployment, where a new parallelism alone can be taken in place. So
//! the settings in force stay until they are too small, or others would save enough.

mod pools;

use drey_api::config::{MemorySize, Opt};
use drey_api::options::{self, ScalingPolicy};
use drey_flink::keys;
use pools::Pools;

use crate::context::{Context, Plan};
use crate::number::{bytes, mean, real};
use crate::overrides::REMOVED_KEYS;
use crate::window::{Fill, Window};
use crate::{Cluster, Event, MemoryOverrides, Shipping, slots};

const BUFFERS_PER_CHANNEL: Opt<usize> = Opt::new(&["taskmanager.network.memory.buffers-per-channel"], "2");
const FLOATING_BUFFERS: Opt<usize> = Opt::new(&["taskmanager.network.memory.floating-buffers-per-gate"], "8");
const SEGMENT: Opt<MemorySize> = Opt::new(&["taskmanager.memory.segment-size"], "32 kb");

pub(crate) struct Tuner<'a> {
    context: &'a Context<'a>,
    in_force: MemoryOverrides,
    /// Unknown before the window is full, and if Flink does not report it.
    usage: Option<Usage>,
}

/// Bytes in the fullest TaskManager. All but the first are peaks.
#[derive(Clone, Copy)]
struct Usage {
    mean_heap: f64,
    heap: f64,
    metaspace: f64,
    managed: f64,
}

impl<'a> Tuner<'a> {
    pub(crate) fn new(context: &'a Context<'a>, window: &Window, in_force: &MemoryOverrides) -> Self {
        let peak = |field: fn(&Cluster) -> f64| window.cluster(field).fold(f64::NAN, f64::max);
        let usage = Usage {
            mean_heap: mean(window.cluster(|cluster| cluster.heap), 1),
            heap: peak(|cluster| cluster.heap),
            metaspace: peak(|cluster| cluster.metaspace),
            managed: peak(|cluster| cluster.managed),
        };
        let is_known = context.fill == Fill::Full && usage.heap > 0.0 && usage.metaspace > 0.0 && usage.managed >= 0.0;
        let in_force = if context.settings.get(&options::MEMORY_TUNING) { in_force.clone() } else { <_>::default() };
        Self { context, in_force, usage: is_known.then_some(usage) }
    }

    /// The settings that the job should run with under `plan`.
    pub(crate) fn overrides(&self, plan: &Plan) -> MemoryOverrides {
        let settings = self.context.settings;
        let Some(now) = self.pools(&self.in_force).filter(|_| settings.get(&options::MEMORY_TUNING)) else {
            return MemoryOverrides::default();
        };
        let Some((usage, tuned)) = self.usage.zip(self.tuned(plan)) else {
            // Too few buffers would stop the job. Without measurements, only the user's settings are safe.
            return if now.network < self.network(plan) { <_>::default() } else { self.in_force.clone() };
        };
        // Half of the margin may be used up before a pool counts as too small.
        let margin = 1.0 + settings.get(&options::TUNING_OVERHEAD) / 2.0;
        let is_short = |used: f64, has: u64, gets: u64| used * margin > real(has) && real(gets) > real(has) * margin;
        let is_too_small = now.network < self.network(plan)
            || is_short(usage.mean_heap * self.crowding(plan), now.heap, tuned.heap)
            || is_short(usage.metaspace, now.metaspace, tuned.metaspace)
            || now.managed == 0 && tuned.managed > 0;
        let freed = now.process().saturating_sub(tuned.process()) + tuned.managed.saturating_sub(now.managed);
        let is_worth_it = real(freed) > real(now.process()) * settings.get(&options::TUNING_MIN_SAVING);
        if is_too_small || is_worth_it { tuned.overrides() } else { self.in_force.clone() }
    }

    pub(crate) fn process_size(&self, plan: &Plan) -> Option<MemorySize> {
        let mut config = self.context.settings.config.clone();
        self.overrides(plan).apply(&mut config);
        config.get(&keys::TM_PROCESS_MEMORY)
    }

    /// Advice, which is given even if tuning is off.
    pub(crate) fn recommendation(&self, plan: &Plan) -> Option<Event> {
        let tuned = self.tuned(plan)?.overrides();
        let switch = if self.context.settings.get(&options::MEMORY_TUNING) { "enabled" } else { "disabled" };
        let lines: Vec<_> = tuned.overrides.iter().map(|(key, value)| format!("{key}: {value}")).collect();
        let words = format!(
            "These settings would fit the TaskManagers' memory to its use (automatic tuning is {switch}):\n{}\n\
             Leave these unset: [{}]",
            lines.join("\n"),
            REMOVED_KEYS.join(", ")
        );
        Some(Event::normal("Configuration recommendation", words).keyed("MemoryTuning"))
    }

    fn pools(&self, overrides: &MemoryOverrides) -> Option<Pools> {
        let mut config = self.context.settings.config.clone();
        overrides.apply(&mut config);
        Pools::of(&config)
    }

    /// Each pool draws on the user's size, in the order of how badly the job fails without it.
    fn tuned(&self, plan: &Plan) -> Option<Pools> {
        let (settings, usage) = (self.context.settings, self.usage?);
        let given = Pools::of(&settings.config)?;
        let with_margin = |used: f64| bytes(used * (1.0 + settings.get(&options::TUNING_OVERHEAD)));
        let mut left = given.process() - given.overhead - given.off_heap;
        let mut draw = |wanted: u64| {
            let drawn = wanted.min(left);
            left -= drawn;
            drawn
        };
        // Spare buffers are cheap, and let the next scale-up happen in place.
        let spare = if settings.policy == ScalingPolicy::Drey { 2 } else { 1 };
        let network = draw(self.network(plan).saturating_mul(spare));
        let metaspace = draw(with_margin(usage.metaspace));
        let least_heap = draw(with_margin(usage.mean_heap));
        let uses_managed = usage.managed > 0.0;
        let managed = draw(if uses_managed { given.managed } else { 0 });
        let heap = bytes(real(with_margin(usage.heap)) * self.crowding(plan));
        let heap = least_heap + draw(heap.saturating_sub(least_heap));
        let takes_rest = uses_managed && settings.get(&options::MAXIMIZE_MANAGED_MEMORY);
        let managed = managed + draw(if takes_rest { u64::MAX } else { 0 });

        // A job with no managed memory left for its state would not start.
        let is_viable = least_heap > 0 && (managed > 0 || !uses_managed);
        is_viable.then_some(Pools { metaspace, network, managed, heap, ..given })
    }

    /// How much more of the job each TaskManager holds under `plan`.
    fn crowding(&self, plan: &Plan) -> f64 {
        let count = |plan: &Plan| f64::from(slots::task_managers(self.context, plan));
        let is_wanted = self.context.settings.get(&options::SCALE_DOWN_COMPENSATION);
        if is_wanted { (count(&self.context.current()) / count(plan)).max(1.0) } else { 1.0 }
    }

    /// Each slot may hold both ends of every edge.
    fn network(&self, plan: &Plan) -> u64 {
        let settings = self.context.settings;
        let option = |option| real(settings.get(option) as u64);
        let buffers = |own: u32, other: u32, shipping| {
            let channels = if shipping == Shipping::Pointwise { other.div_ceil(own) } else { other };
            f64::from(channels) * option(&BUFFERS_PER_CHANNEL) + option(&FLOATING_BUFFERS)
        };
        let edges = self.context.job.vertices.iter().zip(plan).flat_map(|(vertex, to)| {
            vertex
                .inputs
                .iter()
                .map(|edge| buffers(*to, plan[edge.from], edge.shipping) + buffers(plan[edge.from], *to, edge.shipping))
        });
        // A job without edges still needs a pool of one segment for its TaskManagers to start.
        bytes(edges.sum::<f64>().max(1.0) * real(settings.get(&SEGMENT).0) * f64::from(slots::slots_each(self.context)))
    }
}
