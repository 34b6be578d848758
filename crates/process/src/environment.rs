//! The environment variables that the operator reads. They are the Java operator's.

use std::path::PathBuf;

use drey_api::config::Config;
use drey_api::describe;
use drey_tls::OperatorStores;
use kube::config::{KubeConfigOptions, Kubeconfig};

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// `FLINK_CONF_DIR`: the options, and the default log settings of clusters.
    pub conf_dir: Option<PathBuf>,
    /// `CONF_OVERRIDE_DIR`: options that are laid on top.
    pub override_dir: Option<PathBuf>,
    /// Where to look for Hadoop's files, in order.
    pub hadoop_dirs: Vec<PathBuf>,
    /// `WATCH_NAMESPACES`.
    pub watch_namespaces: Option<String>,
    /// `HOSTNAME`: the identity on the Lease.
    pub hostname: Option<String>,
    /// `OPERATOR_NAME`.
    pub operator_name: Option<String>,
    /// `OPERATOR_NAMESPACE`.
    pub operator_namespace: Option<String>,
    /// The key and trust stores for Flink's REST API.
    pub stores: OperatorStores,
    /// The `-D` settings in `JVM_ARGS`.
    pub jvm_properties: Config,
    /// In place of the process's `KUBECONFIG` or service account.
    pub kubeconfig: Option<PathBuf>,
}

impl Environment {
    pub fn of_process() -> Self {
        let text = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let path = |name| text(name).map(PathBuf::from);
        let in_home = path("HADOOP_HOME").into_iter().flat_map(|home| [home.join("etc/hadoop"), home.join("conf")]);
        Self {
            conf_dir: path("FLINK_CONF_DIR"),
            override_dir: path("CONF_OVERRIDE_DIR"),
            hadoop_dirs: path("HADOOP_CONF_DIR").into_iter().chain(in_home).collect(),
            watch_namespaces: text("WATCH_NAMESPACES"),
            hostname: text("HOSTNAME"),
            operator_name: text("OPERATOR_NAME"),
            operator_namespace: text("OPERATOR_NAMESPACE"),
            stores: OperatorStores::of_process(),
            jvm_properties: drey_tls::jvm_properties(&text("JVM_ARGS").unwrap_or_default()),
            kubeconfig: None,
        }
    }

    /// A client with it repeats no request by itself.
    pub async fn kube_config(&self) -> Result<kube::Config, String> {
        let mut config = match &self.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| describe(&error))?;
                let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
                config.map_err(|error| describe(&error))?
            }
            None => kube::Config::infer().await.map_err(|error| describe(&error))?,
        };
        config.default_retry = false;
        Ok(config)
    }
}
