//! The Ingress of `spec.ingress`.

use drey_api::spec::DeploymentSpec;
use drey_api::{Digest, options};
use drey_flink::{ObjectKind, keys};

use super::config::config_at_launch;
use crate::ledger::Ledger;
use crate::pass::{Need, Pass, Receipt};
use crate::{Component, Event, Reason, companion};

pub(super) fn converge(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    desired: Option<&DeploymentSpec>,
) -> Result<(), Need> {
    let (Some(desired), Some(recorded)) = (desired, ledger.recorded()) else { return Ok(()) };
    if pass.metadata.is_deleting() || (desired.ingress.is_none() && recorded.ingress.is_none()) {
        return Ok(());
    }
    let is_recorded = recorded.ingress == desired.ingress;
    let is_done = if pass.options.get(&options::MANAGE_INGRESS) {
        if is_recorded && ledger.lifecycle().is_suspended() {
            return Ok(());
        }
        let (owner, name) = ((pass.kind, pass.metadata), &pass.metadata.name);
        let port = config_at_launch(pass, ledger, recorded).get(&keys::REST_PORT);
        let wanted = desired.ingress.as_ref().map(|spec| drey_flink::cluster::ingress(spec, owner, (name, port)));
        let Ok(wanted) = wanted.transpose() else { return Ok(()) };
        let version = Digest::derive(&[&pass.metadata.generation, &port.0]);
        companion::converge(pass, ObjectKind::Ingress, version, wanted)? == Receipt::Done
    } else {
        let message = format!("`spec.ingress` is ignored, because `{}` is false.", options::MANAGE_INGRESS.key());
        pass.emit_once(&"ingress", || Event::warning(Component::Operator, Reason::IngressManagement, message));
        true
    };
    if is_done && !is_recorded {
        ledger.amend_spec(|spec| spec.ingress.clone_from(&desired.ingress));
    }
    Ok(())
}
