//! What the installed CRD stores of a status.
//!
//! Helm never upgrades CRDs, so they may be those of the Java operator 1.6. The API server drops a
//! field that its CRD lacks, and reports no error. Drey needs no right to read CRDs: it compares
//! each status that it wrote with the reply.

use drey_api::status::{CheckpointInfo, CommonStatus};

use crate::AnyStatus;

/// A field of the status that older CRDs lack. No safety rule rests on one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NewerField {
    /// From the Java operator 1.7 on.
    CheckpointInfo,
    /// From 1.8 on.
    ObservedGeneration,
    /// From 1.10 on. The record has a copy.
    UpgradeSavepointPath,
    /// From 1.15 on.
    Conditions,
}

impl NewerField {
    const ALL: [Self; 4] =
        [Self::CheckpointInfo, Self::ObservedGeneration, Self::UpgradeSavepointPath, Self::Conditions];

    fn is_set_in(self, status: &AnyStatus) -> bool {
        match (self, status, status.common()) {
            (Self::Conditions, AnyStatus::Deployment(status), _) => !status.conditions.is_empty(),
            (Self::CheckpointInfo, _, Some(common)) => common.job_status.checkpoint_info != CheckpointInfo::default(),
            (Self::ObservedGeneration, _, Some(common)) => common.observed_generation.is_some(),
            (Self::UpgradeSavepointPath, _, Some(common)) => common.job_status.upgrade_savepoint_path.is_some(),
            _ => false,
        }
    }

    fn remove_from(self, status: &mut AnyStatus) {
        if let (Self::Conditions, AnyStatus::Deployment(status)) = (self, &mut *status) {
            status.conditions.clear();
        }
        match (self, status.common_mut()) {
            (Self::CheckpointInfo, Some(common)) => common.job_status.checkpoint_info = CheckpointInfo::default(),
            (Self::ObservedGeneration, Some(common)) => common.observed_generation = None,
            (Self::UpgradeSavepointPath, Some(common)) => common.job_status.upgrade_savepoint_path = None,
            (Self::Conditions, _) | (_, None) => {}
        }
    }
}

/// What the replies to one resource's writes have shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Schema {
    /// The generation of the resource at the last write. The CRD may be updated at any time, so
    /// each edit offers every field again.
    generation: i64,
    dropped: Vec<NewerField>,
    /// The lifecycle state `DELETING` is in the CRDs from 1.11 on.
    pub(crate) refuses_deleting: bool,
}

impl Schema {
    pub(crate) fn drops(&self, field: NewerField) -> bool {
        self.dropped.contains(&field)
    }

    pub(crate) fn learn(&mut self, generation: i64, written: &AnyStatus, stored: &AnyStatus) {
        self.generation = generation;
        for field in NewerField::ALL.into_iter().filter(|field| field.is_set_in(written)) {
            self.dropped.retain(|other| *other != field);
            if !field.is_set_in(stored) {
                self.dropped.push(field);
            }
        }
    }

    /// Whether `status` differs from what is stored only in fields that the API server drops.
    pub(crate) fn makes_no_change(&self, resource: &crate::AnyResource, status: &AnyStatus) -> bool {
        if self.dropped.is_empty() || self.generation != resource.metadata().generation {
            return false;
        }
        let mut kept = status.clone();
        for field in &self.dropped {
            field.remove_from(&mut kept);
        }
        resource.status() == Some(kept)
    }
}

/// The first field that safety needs and that the API server did not store as it was written.
pub(crate) fn lost_field(written: &AnyStatus, stored: Option<&AnyStatus>) -> Option<&'static str> {
    let first_lost = |fields: &[(&'static str, bool)]| fields.iter().find(|(_, is_kept)| !is_kept).map(|it| it.0);
    match (written, stored) {
        (AnyStatus::ErrorOnly { .. }, _) => None,
        (_, None) => Some("status"),
        (AnyStatus::Snapshot(written), Some(AnyStatus::Snapshot(stored))) => first_lost(&[
            ("status.state", written.state == stored.state),
            ("status.triggerId", written.trigger_id == stored.trigger_id),
            ("status.path", written.path == stored.path),
        ]),
        (AnyStatus::BlueGreen(written), Some(AnyStatus::BlueGreen(stored))) => first_lost(&[
            ("status.blueGreenState", written.blue_green_state == stored.blue_green_state),
            ("status.lastReconciledSpec", written.last_reconciled_spec == stored.last_reconciled_spec),
            ("status.savepointTriggerId", written.savepoint_trigger_id == stored.savepoint_trigger_id),
        ]),
        (_, Some(stored)) => first_lost(&fields_of_a_job(written.common()?, stored.common()?)),
    }
}

fn fields_of_a_job(written: &CommonStatus, stored: &CommonStatus) -> [(&'static str, bool); 6] {
    let (job, stored_job) = (&written.job_status, &stored.job_status);
    let path = &stored_job.upgrade_savepoint_path;
    [
        ("status.reconciliationStatus", written.reconciliation_status == stored.reconciliation_status),
        ("status.jobStatus.jobId", job.job_id == stored_job.job_id),
        ("status.jobStatus.state", job.state == stored_job.state),
        ("status.jobStatus.startTime", job.start_time == stored_job.start_time),
        ("status.jobStatus.savepointInfo", job.savepoint_info.pending == stored_job.savepoint_info.pending),
        ("status.jobStatus.upgradeSavepointPath", path.is_none() || *path == job.upgrade_savepoint_path),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn status(json: Value) -> AnyStatus {
        AnyStatus::Deployment(serde_json::from_value(json).unwrap())
    }

    #[test]
    fn a_reply_that_lacks_the_record_or_the_job_id_is_not_a_stored_status() {
        let job = json!({"jobId": "1".repeat(32), "upgradeSavepointPath": "s3://s"});
        let record = json!({"lastReconciledSpec": "{}"});
        let written = status(json!({"jobStatus": job, "reconciliationStatus": record, "observedGeneration": 1}));
        let lost = |stored| lost_field(&written, Some(&status(stored)));
        assert_eq!(lost(json!({"jobStatus": job})), Some("status.reconciliationStatus"));
        assert_eq!(lost(json!({"reconciliationStatus": record})), Some("status.jobStatus.jobId"));
        assert_eq!(lost(json!({"jobStatus": {"jobId": job["jobId"]}, "reconciliationStatus": record})), None);
        assert_eq!(lost_field(&written, None), Some("status"));
    }

    #[test]
    fn a_field_counts_as_dropped_until_a_reply_has_it() {
        let (with, without) = (status(json!({"observedGeneration": 1})), status(json!({})));
        let mut schema = Schema::default();
        schema.learn(1, &with, &without);
        schema.learn(1, &without, &without);
        assert_eq!(schema.dropped, [NewerField::ObservedGeneration]);
        schema.learn(1, &with, &with);
        assert_eq!(schema.dropped, []);
    }
}
