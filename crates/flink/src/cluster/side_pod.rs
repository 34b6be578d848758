//! A pod that has a JobManager's plugins, volumes and credentials, and runs something else in place of Flink.
//! It reports through its container's termination message.

use serde_json::{Value, json};

use super::mounts::Mount;
use super::{Blueprint, helper, template};
use crate::object::{fields, overlay};
use crate::{Object, ObjectKind, Role};

pub(super) const REPORT_FILE: &str = "/dev/termination-log";
/// Flink's `config.sh` works out the class path and the JVM's options, as it does for a JobManager.
const SCRIPT: &str = r#"_FLINK_HOME_DETERMINED=1
. "$FLINK_HOME/bin/config.sh"
exec "$JAVA_RUN" -XX:MaxRAMPercentage=70 $(eval echo $FLINK_ENV_JAVA_OPTS $FLINK_ENV_JAVA_OPTS_JM) \
  -classpath "$(constructFlinkClassPath):$INTERNAL_HADOOP_CLASSPATHS:$0" "$@""#;

impl Blueprint<'_> {
    /// The command that runs a class of the helper.
    pub(super) fn helper_command(&self, class: &str) -> Vec<String> {
        ["bash", "-c", SCRIPT, &helper::path(&self.config), class].map(str::to_owned).into()
    }

    /// The pod, and the ConfigMaps and Secrets that it mounts. Those are to be owned by the pod. The kubelet repeats
    /// a `command` that fails.
    ///
    /// The blueprint's name is that of the files, and `cluster` that of the cluster.
    pub(super) fn side_pod(
        &self,
        (name, cluster, component): (&str, &str, &str),
        mounts: Vec<Mount>,
        command: Vec<String>,
    ) -> (Object, Vec<Object>) {
        let mut labels = self.role_labels(Role::JobManager);
        // No Service selects it, and neither Flink nor an operator takes it for a part of the cluster.
        labels.extend([("app".into(), cluster.into()), ("component".into(), component.into())]);
        let mut pod = self.pod(Role::JobManager, &self.config, &mounts);
        fields(&mut pod, "metadata").retain(|key, _| key == "labels" || key == "annotations");
        overlay(&mut pod["metadata"], "labels", labels.clone());
        run(template::main_container(&mut pod), command);
        pod["spec"]["restartPolicy"] = "OnFailure".into();

        let files = mounts.into_iter().filter_map(|mount| mount.source).map(|mut file| {
            file.body["metadata"]["labels"] = json!(labels);
            file
        });
        (Object::new(ObjectKind::Pod, name, pod), files.collect())
    }
}

/// The container keeps its entry point, since that installs the file systems' plugins.
fn run(container: &mut Value, command: Vec<String>) {
    const OF_A_SERVER: [&str; 5] = ["ports", "startupProbe", "livenessProbe", "readinessProbe", "lifecycle"];
    if let Some(fields) = container.as_object_mut() {
        fields.retain(|key, _| !OF_A_SERVER.contains(&key.as_str()));
    }
    // Kubernetes would replace `$(NAME)` by a variable of the container.
    container["args"] = command.into_iter().map(|word| word.replace('$', "$$")).collect();
    container["terminationMessagePath"] = REPORT_FILE.into();
    container["terminationMessagePolicy"] = "File".into();
}
