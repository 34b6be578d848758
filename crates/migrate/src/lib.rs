//! `drey migrate check`: what Drey would do on taking over from the Java operator. It only reads.

mod crds;
mod options;
mod plugins;
mod report;
mod verdict;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use drey_api::config::Defaults;
use drey_api::{Kind, options::LABEL_SELECTOR};
use drey_cli::cluster::{Cluster, ClusterArgs, Installation, Installations, OperatorArgs, Stored};
use drey_core::AnyResource;
use drey_flink::cluster::Blueprint;
use futures_util::{StreamExt, stream};
use report::{Finding, Report, Row, Weight};

/// How many resources are looked at at once.
const CONCURRENCY: usize = 8;
/// The check could not be made. 1 means that it was, and that a switch is not known to be safe.
const EXIT_ERROR: u8 = 2;

#[derive(Debug, clap::Subcommand)]
pub enum Migrate {
    /// Say what Drey would do on taking over from the Java operator, and change nothing
    ///
    /// It covers every namespace that the operator watches, or the one of --namespace. The exit code is 1 if a
    /// job would restart, Drey would not start, or a resource cannot be judged; and 2 if the check itself fails.
    Check(Check),
}

#[derive(Debug, clap::Args)]
pub struct Check {
    /// The form of the report
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    operator: OperatorArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Migrate {
    pub fn main(self) -> ExitCode {
        let Self::Check(check) = self;
        check.run().unwrap_or_else(|error| {
            eprintln!("drey: {error:#}");
            ExitCode::from(EXIT_ERROR)
        })
    }
}

impl Check {
    fn run(&self) -> Result<ExitCode> {
        let report = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.report())?;
        let text = match self.output {
            Format::Text => report.to_string(),
            Format::Json => serde_json::to_string_pretty(&report)? + "\n",
        };
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write the report")
            }
            _ => Ok(if report.safe { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        }
    }

    async fn report(&self) -> Result<Report> {
        let cluster = Cluster::connect(&self.cluster).await?;
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        for installation in self.installations(&cluster).await? {
            let place = match &self.operator.operator_config {
                Some(path) => path.display().to_string(),
                None => format!("operator in {}", installation.namespace),
            };
            let own = options::of_operator(&installation.defaults).into_iter();
            findings.extend(own.chain(plugins::of(&cluster, &installation).await).map(|found| found.at(&place)));

            let resources = self.resources(&cluster, &installation).await?;
            findings.extend(resources.iter().flat_map(own_findings));
            findings
                .extend(resources.iter().flat_map(|stored| differences(stored, &resources, &installation.defaults)));
            findings.extend(resources.iter().filter_map(|stored| need_of_drey(stored, &installation.defaults)));
            let judge = async |stored| Row::new(stored, verdict::of(&cluster, stored, &installation.defaults).await);
            rows.extend(stream::iter(&resources).map(judge).buffered(CONCURRENCY).collect::<Vec<_>>().await);
        }
        findings.extend(crds::of_cluster(&cluster).await);
        Ok(Report::new(rows, findings))
    }

    /// Built-in defaults may decide otherwise than the operator's, so they never stand in.
    async fn installations(&self, cluster: &Cluster) -> Result<Vec<Installation>> {
        let namespace = cluster.namespace();
        if let Some(path) = &self.operator.operator_config {
            let namespace = self.operator.operator_namespace.as_deref().unwrap_or(namespace).into();
            return Ok(vec![Installation { namespace, defaults: Installations::read_path(path)?, deployment: None }]);
        }
        let mut found = Installations::find(cluster, &self.operator).await?.found;
        found.retain(|installation| self.cluster.namespace.is_none() || installation.watches(namespace));
        if found.is_empty() {
            // An API server that cannot be reached is the better explanation.
            cluster.resources(Kind::Deployment, Some(namespace), "").await?;
            let watching = self.cluster.namespace.as_ref().map(|name| format!(" that watches {name}"));
            bail!("found no operator{}; give --operator-namespace or --operator-config", watching.unwrap_or_default());
        }
        Ok(found)
    }

    async fn resources(&self, cluster: &Cluster, installation: &Installation) -> Result<Vec<Stored>> {
        let selector = installation.defaults.base().get(&LABEL_SELECTOR).unwrap_or_default();
        let namespace = self.cluster.namespace.as_deref();
        let mut resources = Vec::new();
        for kind in Kind::ALL {
            let listed = cluster.resources(*kind, namespace, &selector).await.with_context(|| match namespace {
                Some(namespace) => format!("cannot list the {} of {namespace}", kind.plural()),
                None => format!("cannot list the {} of all namespaces, which --namespace avoids", kind.plural()),
            })?;
            let is_wanted = |stored: &Stored| namespace.is_some() || installation.watches(&stored.metadata().namespace);
            resources.extend(listed.into_iter().filter(is_wanted));
        }
        Ok(resources)
    }
}

/// What Drey will do otherwise than the Java operator at the resource's next restart.
fn differences(stored: &Stored, all: &[Stored], defaults: &Defaults) -> Vec<Finding> {
    let host = stored.resource.as_session_job().and_then(drey_core::cluster_of);
    let cluster = host.and_then(|host| {
        all.iter().find_map(|other| match &other.resource {
            AnyResource::Deployment(it)
                if it.metadata.name == host && it.metadata.namespace == stored.metadata().namespace =>
            {
                Some(&**it)
            }
            _ => None,
        })
    });
    let (found, place) =
        (drey_core::java_differences::of(&stored.resource, cluster, defaults), report::name_of(stored));
    found.iter().map(|difference| Finding::new(Weight::Differs, difference.to_string()).at(&place)).collect()
}

/// For a resource that could not be handed back as it is.
fn need_of_drey(stored: &Stored, defaults: &Defaults) -> Option<Finding> {
    let why = Blueprint::new(stored.metadata(), stored.resource.cluster_spec()?, defaults).reason_to_need_drey()?;
    let message = format!("The Java operator could not start it as it is, because {why}.");
    Some(Finding::new(Weight::Note, message).at(&report::name_of(stored)))
}

fn own_findings(stored: &Stored) -> Vec<Finding> {
    let own = match &stored.resource {
        AnyResource::Deployment(resource) => resource.own_options(),
        AnyResource::SessionJob(resource) => resource.own_options(),
        // A pair's options are judged on its two FlinkDeployments.
        AnyResource::BlueGreen(_) | AnyResource::Snapshot(_) => return Vec::new(),
    };
    let place = report::name_of(stored);
    let config = drey_flink::layered(drey_api::config::Config::default(), own);
    options::without_effect(&config).into_iter().map(|finding| finding.at(&place)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_that_only_drey_can_start_is_named() {
        let needs_drey = |version: &str, jar: Option<&str>, script: &str| {
            let job =
                json!({"entryClass": drey_flink::Program::SQL_DRIVER, "args": ["--script", script], "jarURI": jar});
            let stored =
                Stored::new(Kind::Deployment, json!({"metadata": {}, "spec": {"flinkVersion": version, "job": job}}));
            need_of_drey(&stored.unwrap(), &Defaults::default()).is_some()
        };
        let (jar, plain) = (Some("local:///a.jar"), "INSERT INTO t SELECT 1");
        assert!(!needs_drey("v2_2", jar, plain));
        assert!(needs_drey("v2_2", None, plain) && needs_drey("v1_20", jar, plain));
        assert!(needs_drey("v2_2", jar, "INSERT INTO t SELECT '${secret:a/b}'"));
    }

    #[test]
    fn a_session_job_differs_by_the_options_of_its_own_cluster() {
        let stored = |kind, namespace: &str, spec: serde_json::Value| {
            Stored::new(kind, json!({"metadata": {"name": "shared", "namespace": namespace}, "spec": spec})).unwrap()
        };
        let drains = json!({"flinkConfiguration": {"kubernetes.operator.job.drain-on-savepoint-deletion": "true"}});
        let clusters = [stored(Kind::Deployment, "shop", drains)];
        let weights = |namespace: &str| -> Vec<Weight> {
            let spec = json!({"deploymentName": "shared", "job": {"upgradeMode": "savepoint"}});
            let job = stored(Kind::SessionJob, namespace, spec);
            differences(&job, &clusters, &Defaults::default()).into_iter().map(|found| found.weight).collect()
        };
        assert_eq!(weights("shop"), [Weight::Differs]);
        assert!(weights("other").is_empty());
    }
}
