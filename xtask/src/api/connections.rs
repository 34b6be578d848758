//! The operator's connections to Flink and to the API server.

use std::fs;
use std::net::TcpStream;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use rustix::process::{PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use serde_json::json;

use super::fixtures::{Flink, JOB};
use crate::harness::{DEPLOYMENT, Operator, Stage, eventually};
use crate::stand_in::Manner;

const OPTIONS: [(&str, &str); 2] =
    [("kubernetes.operator.reconcile.interval", "1 s"), ("kubernetes.operator.flink.client.timeout", "2 s")];

pub(super) async fn kept_connection_ends_with_its_job_manager(stage: &mut Stage) -> Result<()> {
    let flink = Flink::start(stage).await?;
    let operator = Operator::start(stage.kubeconfig.path(), &stage.cluster.namespace, &OPTIONS).await?;
    stage.run_job(JOB, json!({})).await?;
    let first = kept_socket(stage, &flink, &operator).await?;

    // The stand-in keeps the connection open, as a JobManager on a lost node may.
    stage.cluster.kubectl(&["delete", "pod", "--selector=component=jobmanager"])?;
    let has_new_pod =
        async || Ok((!stage.cluster.list(ObjectKind::Pod, "component=jobmanager").await?.is_empty()).then_some(()));
    eventually("the pod is replaced", stage.patience, has_new_pod).await?;
    let is_closed = async || Ok((!sockets_to_flink(&operator)?.contains(&first)).then_some(()));
    eventually("the connection is closed", stage.patience, is_closed).await?;
    ensure!(kept_socket(stage, &flink, &operator).await? != first);

    flink.site(JOB, |site| site.manner = Manner::Never);
    let is_in_doubt = |job: &serde_json::Value| job["status"]["jobStatus"]["state"] == "RECONCILING";
    stage.until(DEPLOYMENT, JOB, "shows the silence", is_in_doubt).await.map(drop)
}

/// With Nagle's algorithm, a request can wait 40 ms for the acknowledgement of the handshake.
pub(super) async fn connections_to_the_api_server_send_at_once(stage: &mut Stage) -> Result<()> {
    let operator = Operator::start(stage.kubeconfig.path(), &stage.cluster.namespace, &[]).await?;
    let process = pidfd_open(operator.pid(), PidfdFlags::empty())?;
    let files = fs::read_dir(format!("/proc/{}/fd", operator.pid().as_raw_nonzero()))?.flatten();
    let numbers = files.filter_map(|file| file.file_name().to_str()?.parse().ok());
    let copies = numbers.flat_map(|number| pidfd_getfd(&process, number, PidfdGetfdFlags::empty()));
    let connections: Vec<_> = copies.map(TcpStream::from).filter(|socket| socket.peer_addr().is_ok()).collect();
    ensure!(connections.len() > 1, "the watches have no connections");
    for connection in connections {
        ensure!(connection.nodelay()?, "the connection to {} delays small writes", connection.peer_addr()?);
    }
    Ok(())
}

/// Waits until the same single socket is open before and after three reconciles.
async fn kept_socket(stage: &Stage, flink: &Flink, operator: &Operator) -> Result<String> {
    eventually("a connection is kept", stage.patience, async || {
        let (before, looks) = (sockets_to_flink(operator)?, flink.site(JOB, |site| site.looks));
        let has_looked = async || Ok((flink.site(JOB, |site| site.looks) >= looks + 3).then_some(()));
        eventually("the job is reconciled", stage.patience, has_looked).await?;
        Ok(sockets_to_flink(operator)?.into_iter().find(|socket| before == [socket.as_str()]))
    })
    .await
}

/// Their inodes. The kernel writes port 8081 as `1F91`.
fn sockets_to_flink(operator: &Operator) -> Result<Vec<String>> {
    let process = format!("/proc/{}", operator.pid().as_raw_nonzero());
    let files: Vec<_> = fs::read_dir(format!("{process}/fd"))?.flatten().flat_map(|it| it.path().read_link()).collect();
    let inode = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, peer, _, _, _, _, _, _, inode, ..] if peer.ends_with(":1F91") => Some(inode.to_owned()),
        _ => None,
    };
    let is_its_own = |inode: &String| files.contains(&format!("socket:[{inode}]").into());
    Ok(fs::read_to_string(format!("{process}/net/tcp"))?.lines().filter_map(inode).filter(is_its_own).collect())
}
