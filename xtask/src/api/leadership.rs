//! Two operators and one Lease.

use std::time::Duration;

use anyhow::{Result, ensure};
use drey_core::history::Cause;
use http::Method;
use rustix::process::Signal;
use serde_json::json;

use super::fixtures::{Flink, JOB};
use super::proxy::Proxy;
use crate::harness::{Operator, Stage};

pub(crate) fn election(lease: &str) -> [(&str, &str); 5] {
    [
        ("kubernetes.operator.leader-election.enabled", "true"),
        ("kubernetes.operator.leader-election.lease-name", lease),
        ("kubernetes.operator.leader-election.lease-duration", "6 s"),
        ("kubernetes.operator.leader-election.renew-deadline", "4 s"),
        ("kubernetes.operator.leader-election.retry-period", "500 ms"),
    ]
}

async fn candidate(stage: &Stage) -> Result<(Operator, Proxy)> {
    let (proxy, namespace) = (Proxy::start(stage.kubeconfig.path()).await?, &stage.cluster.namespace);
    Ok((Operator::start(proxy.kubeconfig.path(), namespace, &election(namespace)).await?, proxy))
}

fn has_written(proxy: &Proxy) -> bool {
    proxy.log().requests.iter().any(|(method, path)| method != Method::GET && !path.contains("/leases"))
}

pub(super) async fn standby_takes_over(stage: &mut Stage) -> Result<()> {
    let flink = Flink::start(stage).await?;
    let ((leader, _proxy), (_standby, standbys)) = (candidate(stage).await?, candidate(stage).await?);
    stage.run_job(JOB, json!({})).await?;
    ensure!(!has_written(&standbys), "the standby acted");
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    leader.signal(Signal::KILL)?;
    stage.ready(JOB).await?;
    ensure!(matches!(flink.starts(JOB)[..], [None, Some(_)]), "the runs: {:?}", flink.starts(JOB));
    Ok(())
}

pub(super) async fn paused_leader_does_no_harm(stage: &mut Stage) -> Result<()> {
    let flink = Flink::start(stage).await?;
    let ((mut leader, leaders), _standby) = (candidate(stage).await?, candidate(stage).await?);
    stage.run_job(JOB, json!({})).await?;
    // The history is written last. A request that is under way at the pause has passed the fence already.
    stage.history_has(&[Cause::Creation]).await?;
    leader.signal(Signal::STOP)?;
    stage.restart(JOB).await?;
    leaders.log().requests.clear();
    leader.signal(Signal::CONT)?;
    ensure!(!leader.exit(Duration::from_secs(20)).await?.success() && leader.log().contains("lost the Lease"));
    ensure!(!has_written(&leaders) && flink.starts(JOB).len() == 2, "the old leader acted after its pause");
    Ok(())
}
