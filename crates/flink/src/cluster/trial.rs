//! A pod that tries an edit out before the job gets it, and what that pod reports.
//!
//! Its init container reads each secret. For a SQL job, `helper/src/drey/SqlTrial.java` then compiles the script, and
//! compares it with the job's state.

use drey_api::Digest;
use drey_api::config::StringMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Blueprint;
use crate::Object;

/// On the pod: which trial it is for.
pub const TRIAL_ANNOTATION: &str = "drey.flink.apache.org/trial";
/// The options that shape a plan.
const OF_THE_PLANNER: [&str; 5] = ["table.", "pipeline.", "parallelism.", "execution.", "user.artifacts."];

/// Where the state is that the edited job would get. A checkpoint in the directory goes before the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StateSource {
    pub checkpoints: Option<String>,
    pub snapshot: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct TrialReport {
    /// The operators whose state no operator of the new job takes.
    pub lost: Vec<String>,
    /// The operators whose state goes to one that is not known to mean the same.
    pub changed: Vec<String>,
    /// Why the trial is incomplete.
    pub doubt: Option<String>,
}

impl Blueprint<'_> {
    /// The pod, and the objects that it is to own. `previous` is what has made the state.
    pub fn trial(
        mut self,
        (pod_name, id): (&str, Digest),
        state: Option<&StateSource>,
        previous: Option<&Blueprint<'_>>,
    ) -> (Object, Vec<Object>) {
        let mut order = json!({});
        if let Some(state) = state {
            order["state"] = json!(state);
        }
        // Flink does not promise that two of its versions make the same plan.
        if let Some((previous, sql)) = previous.and_then(|it| Some((it, it.sql.as_ref()?)))
            && previous.version == self.version
        {
            let is_wanted = |key: &str| OF_THE_PLANNER.iter().any(|start| key.starts_with(start));
            let options = previous.config.iter().filter(|(key, _)| is_wanted(key) && *key != "pipeline.jars");
            order["previous"] = json!(sql);
            order["previous"]["options"] = json!(options.map(|(k, v)| (k.into(), v.into())).collect::<StringMap>());
            self.secrets.wanted.extend(previous.secrets.needed.iter().cloned());
        }
        let (cluster, stem) = (self.name, format!("{}-{:.8}", self.name, id.to_string()));
        let blueprint = Blueprint { name: &stem, ..self };
        let mut mounts = blueprint.mounts(&blueprint.config);
        let command = if blueprint.sql.is_some() {
            let order = vec![("order.json".into(), order.to_string())];
            mounts.push(blueprint.files_mount("drey-trial", "/opt/drey/trial", order));
            blueprint.helper_command("drey.SqlTrial")
        } else {
            vec!["true".into()]
        };
        let (mut pod, files) = blueprint.side_pod((pod_name, cluster, "trial"), mounts, command);
        pod.annotate(TRIAL_ANNOTATION, &id.to_string());
        (pod, files)
    }
}
