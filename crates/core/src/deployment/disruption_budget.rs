//! An application's optional PodDisruptionBudget.

use drey_api::spec::DeploymentSpec;
use drey_api::{Digest, options};
use drey_flink::ObjectKind;
use drey_flink::cluster::{Blueprint, Reference};
use serde_json::json;

use crate::companion;
use crate::facts::Presence;
use crate::ledger::Ledger;
use crate::pass::{Interruption, Need, Pass, Receipt};

/// A job that has ended has none, since its lone JobManager could never be evicted.
pub(super) fn converge(pass: &mut Pass<'_>, ledger: &mut Ledger<DeploymentSpec>) -> Result<(), Need> {
    let unavailable = pass.options.get(&options::MAX_UNAVAILABLE).filter(|_| ledger.has_job());
    if pass.metadata.is_deleting() || !ledger.lifecycle().has_run() || unavailable.is_none() && !ledger.has_budget() {
        return Ok(());
    }
    let wanted = unavailable.zip(ledger.deployed()).filter(|_| !ledger.job_has_ended()).map(|(unavailable, spec)| {
        Blueprint::new(pass.metadata, &spec, pass.defaults)
            .disruption_budget(unavailable, &pass.metadata.as_owner(pass.kind))
    });
    let is_wanted = wanted.is_some();
    let reference = Reference { kind: ObjectKind::PodDisruptionBudget, name: pass.metadata.name.clone() };
    if !is_wanted && ledger.has_budget() {
        match pass.exists(reference) {
            Err(Interruption::Need(need)) => return Err(need),
            // Without the right to read one, Drey has had none to create one.
            Ok(Presence::NotAllowed) => ledger.set_has_budget(false),
            _ => {}
        }
    }
    if is_wanted || ledger.has_budget() {
        let version = Digest::derive(&[&json!(wanted.as_ref().map(|it| &it.body))]);
        let receipt = companion::converge(pass, ObjectKind::PodDisruptionBudget, version, wanted)?;
        ledger.set_has_budget(is_wanted || receipt == Receipt::Pending);
    }
    Ok(())
}
