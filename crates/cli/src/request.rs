//! The edits that the commands make, as patches of a spec.

use anyhow::{Result, bail};
use drey_api::spec::DesiredState;
use drey_core::AnyResource;
use drey_explain::resource::ResourceExt;
use serde_json::{Value, json};

use crate::program::program;

pub(crate) enum Request {
    State(DesiredState),
    Restart,
    Restore {
        path: String,
    },
    /// `patch` is a merge patch of the job's spec. With a `path`, the job is also restored from there.
    Rollback {
        patch: Value,
        path: Option<String>,
    },
}

impl Request {
    /// A merge patch of the spec.
    pub(crate) fn patch(&self, resource: &AnyResource) -> Value {
        let recorded = resource.record().map(|record| record.spec);
        let mut patch = match self {
            Self::State(state) => json!({"job": {"state": state}}),
            Self::Restart => {
                let written = resource.restart_nonce().or_else(|| resource.cluster_spec()?.restart_nonce);
                json!({"restartNonce": next_nonce(written, recorded.as_ref().and_then(|spec| spec.restart_nonce))})
            }
            Self::Restore { .. } => json!({}),
            Self::Rollback { patch, .. } => patch.clone(),
        };
        if let Some(path) = self.restore_path() {
            let written = resource.job_spec().and_then(|job| job.savepoint_redeploy_nonce);
            let nonce = next_nonce(written, recorded.and_then(|spec| spec.job?.savepoint_redeploy_nonce));
            patch["job"]["initialSavepointPath"] = path.into();
            patch["job"]["savepointRedeployNonce"] = nonce.into();
        }
        resource.job_prefix().iter().rfold(patch, |inner, key| json!({*key: inner}))
    }

    pub(crate) fn restore_path(&self) -> Option<&str> {
        match self {
            Self::Restore { path } | Self::Rollback { path: Some(path), .. } => Some(path),
            _ => None,
        }
    }

    /// Whether the spec asks for it already. Fails if it makes no sense for this resource.
    pub(crate) fn is_met_by(&self, resource: &AnyResource) -> Result<bool> {
        let reference = resource.reference();
        Ok(match (self, resource.job_spec().map(|job| job.state)) {
            (Self::Restart, Some(DesiredState::Suspended)) => {
                bail!("{reference} is suspended; `{} resume` starts it", program())
            }
            (Self::Restart | Self::Rollback { path: None, .. }, None) if resource.cluster_spec().is_some() => false,
            (_, None) => bail!("{reference} has no job of its own"),
            (Self::State(wanted), Some(state)) => *wanted == state,
            _ => false,
        })
    }
}

/// A nonce that the operator has consumed counts too, even if the spec no longer has it.
pub(crate) fn next_nonce(written: Option<i64>, consumed: Option<i64>) -> i64 {
    written.max(consumed).unwrap_or(0).wrapping_add(1)
}
