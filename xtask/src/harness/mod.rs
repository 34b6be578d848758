//! What the tests against a real cluster share. Each scenario gets a namespace and an operator of
//! its own, and the operator runs as its service account, so that RBAC applies.

mod browser;
mod cluster;
mod counter;
mod http;
mod java;
mod operator;
mod stage;
mod ui;
mod wait;
pub(crate) mod workers;

use std::path::PathBuf;
use std::pin::Pin;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
pub(crate) use browser::Browser;
pub(crate) use cluster::Cluster;
pub(crate) use counter::{Trace, counter_job, session_job, without_ha};
pub(crate) use drey_api::json::merge;
pub(crate) use http::{Inbox, Server, free_port, http_get, once_free, serve_http};
pub(crate) use java::{JavaCheckout, JavaOperator};
pub(crate) use operator::{Operator, write_options};
pub(crate) use stage::{BLUE_GREEN, DEPLOYMENT, SESSION_JOB, SNAPSHOT, Stage, condition, error_of};
pub(crate) use ui::Ui;
pub(crate) use wait::{block_on, eventually};

#[derive(clap::Args)]
pub(crate) struct SuiteOptions {
    /// Run only the scenarios whose names hold one of these words, or whose Flink release is one
    filters: Vec<String>,
    /// Install the CRDs in this directory, in place of Drey's
    #[arg(long)]
    crds: Option<PathBuf>,
    /// Give the operator this role, in place of `deploy/rbac.yaml`
    #[arg(long)]
    rbac: Option<PathBuf>,
}

type Body = for<'a> fn(&'a mut Stage) -> Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    /// The Flink release, for a scenario that runs a real one.
    pub(crate) flink: String,
    pub(crate) body: Body,
}

impl Scenario {
    fn answers_to(&self, word: &str) -> bool {
        self.name.contains(word) || self.flink == word
    }
}

/// Scenarios named after their functions.
macro_rules! scenarios {
    ($flink:expr; $($module:ident::$function:ident),+ $(,)?) => {
        vec![$($crate::harness::Scenario {
            name: stringify!($function),
            flink: String::from($flink),
            body: |stage| Box::pin($module::$function(stage)),
        }),+]
    };
}
pub(crate) use scenarios;

pub(crate) fn run_suite(scenarios: &[Scenario], options: &SuiteOptions) -> Result<()> {
    block_on(run_scenarios(scenarios, options))
}

pub(crate) async fn run_scenarios(scenarios: &[Scenario], options: &SuiteOptions) -> Result<()> {
    let is_chosen = |scenario: &&Scenario| {
        options.filters.is_empty() || options.filters.iter().any(|word| scenario.answers_to(word))
    };
    if let Some(word) = options.filters.iter().find(|word| !scenarios.iter().any(|scenario| scenario.answers_to(word)))
    {
        bail!("no scenario's name holds `{word}`");
    }
    let cluster = Cluster::connect(None, "default").await?;
    cluster.install_crds(options.crds.as_deref())?;
    let rbac = options.rbac.clone().unwrap_or_else(|| crate::shell::root().join("deploy/rbac.yaml"));
    cluster.kubectl(&["apply", "-f", &rbac.to_string_lossy()])?;

    let mut failed = Vec::new();
    for scenario in scenarios.iter().filter(is_chosen) {
        let title = format!("{} {}", scenario.name, scenario.flink);
        let started = Instant::now();
        let mut stage = Stage::new(&scenario.flink).await?;
        let outcome = (scenario.body)(&mut stage).await.and_then(|()| stage.check_log());
        println!(
            "{} {title} ({:.0} s)",
            if outcome.is_ok() { "ok    " } else { "FAILED" },
            started.elapsed().as_secs_f64()
        );
        if let Err(error) = outcome {
            println!("{error:#}\n{}", stage.diagnosis());
            failed.push(title);
        }
        stage.clear().await?;
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
