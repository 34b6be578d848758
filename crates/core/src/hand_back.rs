//! Edits that ask nothing of Drey, and for which the Java operator would restart the job. They go
//! into the record at once, so that it finds no difference after a hand-back.

use drey_api::spec::{DeploymentSpec, FlinkSpec, SessionJobSpec};

use crate::diff::Comparable;
use crate::ledger::Ledger;

pub(crate) trait SilentParts: Comparable {
    fn differs_silently(&self, new: &Self) -> bool {
        own_options_differ(self, new)
    }

    fn take_silent_parts(&mut self, new: &Self) {
        self.flink_configuration_mut().clone_from(new.flink_configuration());
    }
}

impl SilentParts for SessionJobSpec {}

/// To Drey, an absent field is the same as its default.
impl SilentParts for DeploymentSpec {
    fn differs_silently(&self, new: &Self) -> bool {
        (self.mode, &self.job_manager, &self.task_manager) != (new.mode, &new.job_manager, &new.task_manager)
            || own_options_differ(self, new)
    }

    fn take_silent_parts(&mut self, new: &Self) {
        self.mode = new.mode;
        self.job_manager.clone_from(&new.job_manager);
        self.task_manager.clone_from(&new.task_manager);
        self.flink_configuration.clone_from(&new.flink_configuration);
    }
}

fn own_options_differ<Spec: FlinkSpec>(old: &Spec, new: &Spec) -> bool {
    let (old, new) = (old.flink_configuration(), new.flink_configuration());
    if old == new {
        return false;
    }
    let (old, new) = (old.flatten(), new.flatten());
    old.under("drey.").ne(new.under("drey."))
}

pub(crate) fn record_silent_edit<Spec: SilentParts>(ledger: &mut Ledger<Spec>, desired: Option<&Spec>) {
    if let Some((recorded, desired)) = ledger.recorded().zip(desired)
        && recorded.differs_silently(desired)
        && recorded.diff(desired).is_empty()
    {
        ledger.amend_spec(|spec| spec.take_silent_parts(desired));
    }
}

#[cfg(test)]
mod tests {
    use drey_api::status::CommonStatus;
    use serde_json::{Value, json};

    use super::*;

    fn is_recorded(spec: Value) -> bool {
        let mut status = CommonStatus::default();
        status.reconciliation_status.last_reconciled_spec = Some("{}".into());
        let (mut ledger, spec) =
            (Ledger::<DeploymentSpec>::open(status).unwrap(), serde_json::from_value(spec).unwrap());
        record_silent_edit(&mut ledger, Some(&spec));
        ledger.recorded() == Some(&spec)
    }

    #[test]
    fn an_edit_is_recorded_if_only_the_java_operator_would_restart_for_it() {
        assert!(is_recorded(json!({"flinkConfiguration": {"drey": {"a": 1}}})));
        assert!(is_recorded(json!({"mode": "native", "taskManager": {}})));
        assert!(!is_recorded(json!({"flinkConfiguration": {"drey.a": 1, "pipeline.name": "b"}})));
        assert!(!is_recorded(json!({"taskManager": {"replicas": 2}})));
        assert!(!is_recorded(json!({"flinkConfiguration": {"kubernetes.operator.a": 1}})));
    }
}
