//! Keeps the restore path on CRDs from before the Java operator 1.10, which drop
//! `jobStatus.upgradeSavepointPath`.
//!
//! Drey cannot know beforehand whether the field will be stored. So each new path is also written
//! into the record, which every CRD stores, and that copy goes once the field is seen to hold it.

use drey_api::record::RestorePath;
use drey_api::spec::FlinkSpec;
use drey_api::status::{SnapshotEntry, TriggerType};

use super::Ledger;

impl<Spec: FlinkSpec> Ledger<Spec> {
    /// After reading a status: fills the field from the copy.
    pub(super) fn recover_restore_path(&mut self) {
        let Some(copy) = self.path_copy().filter(|_| self.path_in_field.is_none()) else { return };
        // The Java operator stores an ended job's last checkpoint in `lastSavepoint`, and leaves the record alone.
        let is_outdated = !copy.is_final && self.job().has_ended();
        if !is_outdated {
            self.status.job_status.upgrade_savepoint_path = Some(copy.path.clone());
        }
    }

    /// Before writing a status. Whether it made a new copy, which the next step may find needless.
    pub(crate) fn secure_restore_path(&mut self) -> bool {
        let is_field_dropped = self.path_in_field.is_none() && self.had_path_copy;
        let is_final = !self.lifecycle().has_run() || self.job().has_ended();
        let unconfirmed =
            self.job().upgrade_savepoint_path.clone().filter(|path| self.path_in_field.as_ref() != Some(path));
        if let Some(path) = unconfirmed.as_ref().filter(|_| is_field_dropped && is_final) {
            self.store_as_last_savepoint(path);
        }
        let copy = unconfirmed.map(|path| RestorePath { path, is_final });
        if self.path_copy() == copy.as_ref() {
            return false;
        }
        self.amend(|record| record.intents.restore_path = copy);
        self.path_copy().is_some()
    }

    pub(super) fn path_copy(&self) -> Option<&RestorePath> {
        self.intents()?.restore_path.as_ref()
    }

    /// This is where a Java operator as old as the CRD looks for the path.
    fn store_as_last_savepoint(&mut self, path: &str) {
        let time_stamp = self.changed_at().millis();
        let last = &mut self.status.job_status.savepoint_info.last_savepoint;
        if last.as_ref().and_then(|entry| entry.location.as_deref()) != Some(path) {
            *last = Some(SnapshotEntry {
                time_stamp,
                location: Some(path.into()),
                trigger_type: Some(TriggerType::Unknown),
                format_type: None,
                trigger_nonce: None,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use drey_api::spec::DeploymentSpec;
    use drey_api::status::{CommonStatus, JobState};
    use serde_json::json;

    use super::*;
    use crate::ledger::SavedState;

    fn running_from(path: &str) -> CommonStatus {
        let record = json!({"job": {"upgradeMode": "savepoint"}}).to_string();
        let status = json!({"reconciliationStatus": {"state": "DEPLOYED", "lastReconciledSpec": record}});
        let mut ledger = open(serde_json::from_value(status).unwrap());
        ledger.store_state(&SavedState::At(path.into()));
        ledger.secure_restore_path();
        ledger.status
    }

    fn open(status: CommonStatus) -> Ledger<DeploymentSpec> {
        Ledger::open(status).unwrap()
    }

    fn without_the_field(mut status: CommonStatus) -> CommonStatus {
        status.job_status.upgrade_savepoint_path = None;
        status
    }

    #[test]
    fn the_first_write_of_a_path_survives_a_crd_that_drops_the_field() {
        assert_eq!(open(without_the_field(running_from("s3://a"))).origin(), SavedState::At("s3://a".into()));
    }

    #[test]
    fn the_copy_goes_once_the_field_is_stored() {
        let mut ledger = open(running_from("s3://a"));
        ledger.secure_restore_path();
        assert!(!ledger.status.reconciliation_status.last_reconciled_spec.unwrap().contains("drey"));
    }

    #[test]
    fn an_old_java_operator_finds_the_final_path() {
        let mut ledger = open(without_the_field(running_from("s3://a")));
        ledger.set_job_state(JobState::Failed);
        ledger.store_state(&SavedState::At("s3://b".into()));
        ledger.secure_restore_path();
        assert_eq!(without_the_field(ledger.status).job_status.restore_path(), Some("s3://b"));
    }

    #[test]
    fn an_end_that_an_old_java_operator_recorded_outranks_the_copy() {
        let mut status = without_the_field(running_from("s3://a"));
        status.job_status.state = Some(JobState::Failed);
        status.job_status.savepoint_info.last_savepoint =
            serde_json::from_value(json!({"location": "s3://b"})).unwrap();
        assert_eq!(open(status).stored_state(), SavedState::At("s3://b".into()));
    }
}
