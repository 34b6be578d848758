//! The next thing to try, as a command where one exists. The operator's own messages already say
//! which field or option helps, so this adds only what they cannot know.

use drey_api::options;
use drey_core::{AnyResource, Reason, Remedy};
use serde::Serialize;
use serde_json::json;

use super::pods::{Crash, PodTrouble};
use crate::text::program;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    pub text: String,
    pub command: Option<String>,
}

impl Advice {
    pub(super) fn new(text: &str, command: Option<String>) -> Self {
        Self { text: text.into(), command }
    }

    /// Spells a `drey` command with the name that the user types, such as `kubectl flink`.
    pub fn for_program(self, name: &str) -> Self {
        let renamed = |command: String| match command.split_once(' ') {
            Some((first, arguments)) if first == program() => format!("{name} {arguments}"),
            _ => command,
        };
        Self { command: self.command.map(renamed), ..self }
    }
}

pub(super) fn for_pod(trouble: &PodTrouble, namespace: &str) -> Advice {
    let pod = &trouble.pod;
    let describe = Some(format!("kubectl -n {namespace} describe pod {pod}"));
    match (trouble.reason.as_str(), &trouble.crash) {
        ("OOMKilled", _) => Advice::new("Give it more memory, or more of that as `jvm-overhead`.", None),
        (_, Some(Crash { container, is_previous })) => {
            let flag = if *is_previous { " --previous" } else { "" };
            Advice::new(
                "Fix the error in the log, and apply the spec again. For the whole log:",
                Some(format!("kubectl -n {namespace} logs {pod} -c {container}{flag}")),
            )
        }
        (reason, _) if reason.contains("Image") => Advice::new(
            "Correct the image's name or tag, or give the pod an `imagePullSecrets` that may pull it.",
            None,
        ),
        ("Unschedulable", _) => Advice::new(
            "Ask for less CPU or memory, loosen the pod's node selector or tolerations, or add a node.",
            None,
        ),
        ("FailedMount" | "CreateContainerConfigError", _) => {
            Advice::new("Create what is missing, or correct its name. The pod then starts by itself.", None)
        }
        ("Terminating", _) => Advice::new(
            "Only if its node is lost for good, since the job may still run there:",
            Some(format!("kubectl -n {namespace} delete pod {pod} --force")),
        ),
        _ => Advice::new("See what Kubernetes says of the pod:", describe),
    }
}

/// The command for the most pressing remedy that any of `reasons` has.
pub(super) fn for_reasons(resource: &AnyResource, reasons: &[Reason]) -> Option<Advice> {
    let (name, namespace) = (&resource.metadata().name, &resource.metadata().namespace);
    let own = |command: &str, name: &str| Some(format!("{} {command} {name} -n {namespace}", program()));
    let host = resource.host_name().unwrap_or_default();
    let calls_for = |remedy| reasons.iter().any(|reason| reason.remedies().contains(&remedy));
    Some(if calls_for(Remedy::WaiveDeletionSavepoint) {
        let patch = json!({"spec": {"flinkConfiguration": {options::DELETION_SAVEPOINT_TIMEOUT.key(): "1s"}}});
        let command =
            format!("kubectl -n {namespace} patch {} {name} --type merge -p '{patch}'", resource.kind().plural());
        Advice::new("To let it go with no savepoint, and keep its checkpoints:", Some(command))
    } else if calls_for(Remedy::Restore) {
        Advice::new("Choose a snapshot to start from:", own("restore", name))
    } else if calls_for(Remedy::CheckSavepointStorage) {
        Advice::new(
            "Check that every pod can write to the savepoint directory. The JobManager's log has the whole error:",
            Some(format!("kubectl -n {namespace} logs deployment/{host} --tail 200")),
        )
    } else if calls_for(Remedy::CheckCheckpointStorage) {
        Advice::new(&format!("{} For the whole error:", Remedy::CheckCheckpointStorage.words()), own("logs", name))
    } else if reasons.contains(&Reason::RolledBack) {
        Advice::new(
            "Fix the spec, or undo the edit. This lists the runs, and with a run's number it shows what had changed:",
            own("history", name),
        )
    } else if calls_for(Remedy::Restart) {
        Advice::new("Fix the cause and apply the spec, or run the job again as it is:", own("restart", name))
    } else if calls_for(Remedy::AskSessionCluster) {
        Advice::new("Ask about its cluster:", own("why", &format!("flinkdep/{host}")))
    } else if reasons.iter().any(|reason| matches!(reason, Reason::ValidationError | Reason::UnsupportedFlinkVersion)) {
        Advice::new("Fix the spec. This gives the line of each fault:", Some(format!("{} check -f FILE", program())))
    } else {
        return None;
    })
}

/// A ReplicaSet that may not create its pod has only the API server's words.
pub(super) fn for_refused_pod(message: &str) -> Option<Advice> {
    message
        .contains("error looking up service account")
        .then(|| Advice::new("Apply `deploy/job-rbac.yaml` in this namespace, or name another `serviceAccount`.", None))
}

pub(super) fn for_failed_restore(resource: &AnyResource) -> Advice {
    let (name, namespace) = (&resource.metadata().name, &resource.metadata().namespace);
    Advice::new(
        "Fix the cause, or go back to an earlier run with `rollback --to RUN --with-state`. These are the runs:",
        Some(format!("{} history {name} -n {namespace}", program())),
    )
}

pub(super) fn for_job(host: &str, namespace: &str) -> Advice {
    Advice::new(
        "Fix the job, or what it depends on. The JobManager's log has the whole trace:",
        Some(format!("kubectl -n {namespace} logs deployment/{host} --tail 200")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dreys_own_commands_take_the_plugins_name() {
        let renamed =
            |command: &str| Advice::new("", Some(command.into())).for_program("kubectl flink").command.unwrap();
        assert_eq!(renamed("drey restore drey -n shop"), "kubectl flink restore drey -n shop");
        assert_eq!(renamed("kubectl -n drey get pods"), "kubectl -n drey get pods");
    }
}
