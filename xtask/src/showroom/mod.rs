//! `cargo xtask demo --ui`: a small fleet to look at, healthy and broken.

mod door;
pub(crate) mod modelled;
mod real;
mod teams;

use anyhow::Result;
use door::Door;
pub(crate) use teams::Teams;

use crate::harness::{self, Cluster, Ui};
use crate::lab::{self, Lab, Shape};
use crate::{demo, shell};

pub(crate) fn run(has_flink: bool) -> Result<()> {
    let release = [demo::FLINK.to_owned()];
    let shape = if has_flink { Shape::Node(&release) } else { Shape::ApiOnly };
    Lab::enter(shape, shell::build_drey, || harness::block_on(open(has_flink)))
}

async fn open(has_flink: bool) -> Result<()> {
    let cluster = Cluster::connect(None, "default").await?;
    cluster.install_crds(None)?;
    cluster.kubectl(&["apply", "-f", &shell::root().join("deploy/rbac.yaml").to_string_lossy()])?;
    let teams = Teams::start(if has_flink { demo::FLINK } else { "" }).await?;
    let shown = async {
        shell::stage("Deploying a fleet");
        if has_flink {
            let _jars = real::deploy(&teams).await?;
            show(&cluster).await
        } else {
            let _flink = modelled::deploy(&teams).await?;
            show(&cluster).await
        }
    };
    let outcome = tokio::select! {
        outcome = shown => outcome,
        interrupt = tokio::signal::ctrl_c() => Ok(interrupt?),
    };
    shell::stage("Cleaning up");
    outcome.and(teams.clear().await)
}

/// It ends only with an error.
async fn show(cluster: &Cluster) -> Result<()> {
    let door = Door::open(cluster)?;
    let ui = lab::outside(|| Ui::spawn(&door.kubeconfig, &["--no-browser"]))?.with_address().await?;
    shell::stage("The fleet stays up until Ctrl-C");
    println!("    The page:   {}", ui.address);
    println!("    Kubeconfig: {}", door.kubeconfig.display());
    door.serve().await
}
