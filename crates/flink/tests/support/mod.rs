//! Renders the manifests in `data/manifests`.

use drey_api::config::{Config, Defaults, FileFormat};
use drey_api::{Digest, FlinkDeployment, JobId, Kind, Problems, yaml};
use drey_flink::cluster::{Blueprint, ClusterObjects, JobLaunch, Launch};
use serde_json::Value;

pub(crate) const APPLICATION: &str = include_str!("../data/manifests/application.yaml");

pub(crate) struct Rendered {
    pub(crate) problems: Problems,
    pub(crate) objects: ClusterObjects,
}

pub(crate) fn manifest(text: &str, mode: &str, version: &str) -> Value {
    let mut manifest = yaml::documents(text).expect("the manifest is YAML").remove(0);
    manifest["spec"]["mode"] = mode.into();
    manifest["spec"]["flinkVersion"] = version.into();
    manifest
}

pub(crate) fn render(manifest: &Value) -> Rendered {
    let mut defaults = Defaults::default();
    defaults.files.hadoop.insert("core-site.xml".into(), "<configuration/>".into());
    for (path, content) in [
        ("/keys/orders.keytab", "keytab"),
        ("/keys/site-krb5.conf", "[libdefaults]"),
        ("/templates/pod.yaml", "spec: {priorityClassName: from-file}"),
    ] {
        defaults.files.allowed.insert(path.into(), content.into());
    }
    let resource = FlinkDeployment::from_json(&manifest.to_string()).expect("the manifest is an object");
    let spec = resource.spec.as_ref().expect("the spec decodes");
    let launch = Launch {
        start: <_>::default(),
        generation: resource.metadata.generation,
        owner: resource.metadata.as_owner(Kind::Deployment),
        id: Digest::derive(&[]),
        job: spec.job.as_ref().map(|_| JobLaunch { id: JobId::derive(&[]), restore: Some("s3://state/sp-1".into()) }),
    };
    let blueprint = Blueprint::new(&resource.metadata, spec, &defaults);
    Rendered { problems: blueprint.problems(), objects: blueprint.objects(&launch) }
}

impl Rendered {
    pub(crate) fn file(&self, name: &str) -> Option<&str> {
        self.objects.dependents.iter().find_map(|object| object.body["data"][name].as_str())
    }

    /// The cluster's configuration file, read back.
    pub(crate) fn config(&self) -> Config {
        let read = |format: FileFormat| format.parse(self.file(format.file_name())?).ok();
        let file = FileFormat::BY_PRECEDENCE.into_iter().find_map(read).expect("the cluster has a readable file");
        assert_eq!(file.skipped_lines, [0; 0]);
        file.config
    }

    /// Flink's container in the JobManager's Deployment.
    pub(crate) fn job_manager(&self) -> &Value {
        let containers = self.objects.deployments[0].1.body["spec"]["template"]["spec"]["containers"].as_array();
        containers.and_then(|all| all.last()).expect("the pod has a container")
    }
}
