//! What a spec asks for, as far as the rules depend on it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use drey_api::FlinkVersion;
use drey_api::record::Record;
use drey_api::spec::{BlueGreenSpec, DeploymentSpec, DesiredState, FlinkSpec, UpgradeMode};
use drey_core::AnyResource;

use crate::flink::{BROKEN_CLASS, BROKEN_SCRIPT_KEY, CODE_KEY, EXITING_CLASS, LACKS_OPERATOR_KEY};
use crate::kube::{BAD_IMAGE, UNREADY_IMAGE};
use crate::user::{Essence, Flaw};

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub(super) essence: Essence,
    pub(super) mode: UpgradeMode,
    pub(super) initial_savepoint: Option<String>,
    pub(super) savepoint_nonce: Option<i64>,
    pub(super) drops_unclaimed_state: bool,
}

impl Request {
    /// `None` for an invalid spec, which asks for nothing.
    pub(super) fn of(resource: &AnyResource) -> Option<Self> {
        match resource {
            AnyResource::Deployment(it) => Self::of_spec(it.spec.as_ref().ok()?),
            AnyResource::SessionJob(it) => Self::of_spec(it.spec.as_ref().ok()?),
            AnyResource::BlueGreen(it) => Self::of_spec(it.spec.as_ref().ok().and_then(BlueGreenSpec::deployment)?),
            AnyResource::Snapshot(_) => None,
        }
    }

    fn of_spec(spec: &impl FlinkSpec) -> Option<Self> {
        let job = spec.job().filter(|job| job.parallelism > 0)?;
        Some(Self {
            essence: Essence { state: job.state, ..essence_of(spec)? },
            mode: job.upgrade_mode,
            initial_savepoint: job.initial_savepoint_path.clone(),
            savepoint_nonce: job.savepoint_trigger_nonce,
            drops_unclaimed_state: job.allow_non_restored_state == Some(true),
        })
    }
}

/// The essence of a run of `spec`.
pub(super) fn essence_of(spec: &impl FlinkSpec) -> Option<Essence> {
    let (job, cluster) = (spec.job()?, spec.cluster());
    let config = spec.flink_configuration().flatten();
    Some(Essence {
        code: config.raw(CODE_KEY)?.parse().ok()?,
        flaw: match (cluster.and_then(|it| it.image.as_deref()), job.entry_class.as_deref()) {
            (Some(BAD_IMAGE), _) => Some(Flaw::BadImage),
            (Some(UNREADY_IMAGE), _) => Some(Flaw::UnreadySidecar),
            (_, Some(BROKEN_CLASS)) => Some(Flaw::BrokenMain),
            (_, Some(EXITING_CLASS)) => Some(Flaw::MainExits),
            _ if config.raw(BROKEN_SCRIPT_KEY).is_some() => Some(Flaw::BrokenMain),
            _ => config.raw(LACKS_OPERATOR_KEY).map(|_| Flaw::LacksOperator),
        },
        state: DesiredState::Running,
        is_on_flink_1_20: cluster.is_some_and(|it| it.flink_version == Some(FlinkVersion::V1_20)),
        restart_nonce: spec.restart_nonce(),
        redeploy_nonce: job.savepoint_redeploy_nonce,
    })
}

type Parsed = Rc<Record<DeploymentSpec>>;

thread_local! {
    /// The rules ask for the same few records many times, and parsing them took a tenth of a run.
    static PARSED: RefCell<BTreeMap<String, Parsed>> = RefCell::default();
}
const MAX_PARSED: usize = 64;

/// A session job's spec has a subset of these fields, so one type reads both records.
pub(crate) fn record(json: Option<&String>) -> Option<Parsed> {
    let json = json?;
    Some(PARSED.with_borrow_mut(|parsed| {
        if let Some(record) = parsed.get(json) {
            return record.clone();
        }
        if parsed.len() == MAX_PARSED {
            parsed.clear();
        }
        let record = Rc::new(Record::parse("record", json).expect("the operator writes records that it can read"));
        parsed.insert(json.clone(), record.clone());
        record
    }))
}
