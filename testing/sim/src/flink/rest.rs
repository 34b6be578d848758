//! The model's REST API.

use drey_api::status::JobState;
use drey_api::{JobId, TriggerId};
use drey_flink::rest::Reply;
use serde_json::{Value, json};

use super::job::{Operation, OperationKind, Outcome};
use super::{Job, JobManager, Snapshot, Surroundings};

/// The model's jobs have one vertex.
pub(crate) const VERTEX: &str = "cbc357ccb763df2852fee8c4fc7d55f2";

fn reply(status: u16, body: &Value) -> Reply {
    Reply { status, body: body.to_string() }
}

fn error(status: u16, text: &str) -> Reply {
    reply(status, &json!({"errors": [format!("org.apache.flink.runtime.rest.handler.RestHandlerException: {text}")]}))
}

impl JobManager {
    /// `path` is without `/v1`.
    pub fn handle(&mut self, method: &str, path: &str, body: &Value, around: &mut Surroundings<'_>) -> Reply {
        let segments: Vec<_> = path.split('?').next().unwrap_or_default().split('/').skip(1).collect();
        match (method, &segments[..]) {
            ("GET", ["config"]) => {
                let version = format!("{}.0", self.setup.version.trim_start_matches('v').replace('_', "."));
                reply(200, &json!({"flink-version": version, "flink-revision": "model"}))
            }
            // A session cluster recovers its jobs before it answers for them.
            _ if self.boots_at.is_some() && self.setup.application.is_none() => error(503, "ongoing leader election"),
            ("GET", ["overview"]) => reply(200, &json!({"taskmanagers": 1})),
            ("GET", ["jobs", "overview"]) => {
                let jobs: Vec<_> = self.jobs.iter().map(|job| overview(job, self.setup.is_adaptive)).collect();
                Reply { status: 200, body: format!(r#"{{"jobs":[{}]}}"#, jobs.join(",")) }
            }
            ("GET", ["applications", id]) if id.parse().is_ok_and(|id| self.spoilt.contains(&id)) => {
                reply(200, &json!({"status": "FAILED", "jobs": []}))
            }
            ("POST", ["savepoint-disposal"]) => {
                around.storage.delete(body["savepoint-path"].as_str().unwrap_or_default());
                reply(200, &json!({"request-id": TriggerId::derive(&[])}))
            }
            (_, ["jobs", job, rest @ ..]) => match job.parse() {
                Ok(job) => self.handle_job(method, job, rest, body, around),
                Err(_) => error(400, "Cannot resolve path parameter"),
            },
            _ => error(404, "Not found"),
        }
    }

    fn handle_job(
        &mut self,
        method: &str,
        id: JobId,
        path: &[&str],
        body: &Value,
        around: &mut Surroundings<'_>,
    ) -> Reply {
        let directory = |field: &str| body[field].as_str().unwrap_or_default().to_owned();
        match (method, path) {
            ("POST", ["stop"]) => {
                return self.begin(id, OperationKind::Stop { directory: directory("targetDirectory") }, body, around);
            }
            ("POST", ["savepoints"]) => {
                return self.begin(
                    id,
                    OperationKind::Savepoint { directory: directory("target-directory") },
                    body,
                    around,
                );
            }
            ("POST", ["checkpoints"]) => return self.begin(id, OperationKind::Checkpoint, body, around),
            ("GET", [kind @ ("savepoints" | "checkpoints"), trigger]) if *trigger != "config" => {
                return self.outcome(id, kind, trigger);
            }
            _ => {}
        }
        let is_adaptive = self.setup.is_adaptive;
        let Some(job) = self.jobs.iter_mut().find(|job| job.program.id == id) else {
            return error(
                404,
                &if method == "PATCH" { "Job could not be found.".into() } else { format!("Job {id} not found") },
            );
        };
        match (method, path) {
            ("PATCH", []) if job.state.is_terminal() && job.state != JobState::Canceled => {
                error(409, "Job cancellation failed because the job has already reached another terminal state")
            }
            ("PATCH", []) => {
                job.cancel(around.now);
                reply(202, &json!({}))
            }
            ("GET", ["checkpoints"]) if job.failed_to_initialise() && job.due.is_some() => {
                error(500, "Unable to get JobMasterGateway for initializing job.")
            }
            ("GET", ["checkpoints"]) => {
                self.statistics.retain(|_, (since, _)| around.now < *since + self.timing.statistics_cache);
                let (_, body) = self.statistics.entry(id).or_insert_with(|| (around.now, statistics(job)));
                Reply { status: 200, body: body.clone() }
            }
            ("PUT", ["resource-requirements"]) if is_adaptive => {
                job.parallelism = body[VERTEX]["parallelism"]["upperBound"].as_i64().unwrap_or(1);
                reply(200, &json!({}))
            }
            ("GET", ["resource-requirements"]) if is_adaptive => {
                reply(200, &json!({VERTEX: {"parallelism": {"lowerBound": 1, "upperBound": job.parallelism}}}))
            }
            ("GET", _) => describe(job, path).map_or_else(|| error(404, "Not found"), |body| reply(200, &body)),
            _ => error(404, "Not found"),
        }
    }

    /// A trigger id that is known is accepted and does nothing, even if it failed.
    fn begin(&mut self, job: JobId, kind: OperationKind, body: &Value, around: &mut Surroundings<'_>) -> Reply {
        let given = body["triggerId"].as_str().and_then(|id| id.parse().ok());
        let trigger = given.unwrap_or_else(|| TriggerId::derive(&[&around.storage.next_id()]));
        self.operations.entry(trigger).or_insert(Operation {
            job,
            kind,
            due: around.now + self.timing.stage,
            outcome: None,
        });
        reply(202, &json!({"request-id": trigger}))
    }

    fn outcome(&self, job: JobId, kind: &str, trigger: &str) -> Reply {
        let Some(operation) =
            trigger.parse().ok().and_then(|trigger| self.operations.get(&trigger)).filter(|op| op.job == job)
        else {
            return error(
                404,
                &format!(
                    "There is no {} operation with triggerId={trigger} for job {job}.",
                    kind.trim_end_matches('s')
                ),
            );
        };
        let outcome = match (&operation.outcome, kind) {
            (None, _) => return reply(200, &json!({"status": {"id": "IN_PROGRESS"}, "operation": null})),
            (Some(Outcome::Done(savepoint)), "savepoints") => json!({"location": savepoint.path}),
            (Some(Outcome::Done(checkpoint)), _) => json!({"checkpointId": checkpoint.id}),
            (Some(Outcome::Failed(trace)), "savepoints") => json!({"failure-cause": {"stack-trace": trace}}),
            (Some(Outcome::Failed(trace)), _) => json!({"failureCause": {"stack-trace": trace}}),
        };
        reply(200, &json!({"status": {"id": "COMPLETED"}, "operation": outcome}))
    }
}

/// Written by hand, since it is most of what the simulator asks for.
fn overview(job: &Job, is_adaptive: bool) -> String {
    let total = u8::from(!job.is_stub);
    let running = u8::from(job.state == JobState::Running);
    let state = if job.state == JobState::Created && !is_adaptive { JobState::Running } else { job.state };
    format!(
        r#"{{"jid":"{}","name":"model","state":"{state}","start-time":{},"last-modification":{},"tasks":{{"total":{total},"running":{running},"finished":0}}}}"#,
        job.program.id,
        job.started.millis(),
        job.changed.millis(),
    )
}

fn path_of(snapshot: &Snapshot) -> &str {
    snapshot.path.as_deref().unwrap_or("<checkpoint-not-externally-addressable>")
}

fn statistics(job: &Job) -> String {
    let completed = |snapshot: &Snapshot| {
        json!({
            "id": snapshot.id,
            "status": "COMPLETED",
            "is_savepoint": snapshot.kind != "CHECKPOINT",
            "checkpoint_type": snapshot.kind,
            "trigger_timestamp": snapshot.time.millis(),
            "state_size": 461,
            "external_path": path_of(snapshot),
        })
    };
    let restored = job.restored.as_ref().map(|snapshot| {
        json!({
            "id": snapshot.id,
            "is_savepoint": snapshot.kind != "CHECKPOINT",
            "restore_timestamp": job.started.millis(),
            "external_path": path_of(snapshot),
        })
    });
    let latest = json!({"completed": job.checkpoint.as_ref().map(completed), "savepoint": job.savepoint.as_ref().map(completed), "restored": restored});
    let history: Vec<_> = job.checkpoint.iter().chain(&job.subsumed).map(completed).collect();
    json!({"latest": latest, "history": history, "counts": {"completed": job.completed, "failed": job.failed_checkpoints}}).to_string()
}

fn describe(job: &Job, path: &[&str]) -> Option<Value> {
    let directory = job.program.checkpoint_directory.as_deref();
    Some(match path {
        [] => {
            json!({"jid": job.program.id, "state": job.state, "vertices": vec![json!({"id": VERTEX}); usize::from(!job.is_stub)]})
        }
        ["execution-result"] if job.state.is_terminal() => {
            let cause =
                job.trace().filter(|_| job.state == JobState::Failed).map(|trace| json!({"stack-trace": trace}));
            json!({"status": {"id": "COMPLETED"}, "job-execution-result": cause.map_or_else(|| json!({}), |cause| json!({"failure-cause": cause}))})
        }
        ["execution-result"] => json!({"status": {"id": "IN_PROGRESS"}}),
        ["exceptions"] => {
            let entries: Vec<_> = job
                .failure
                .iter()
                .map(|(at, _)| json!({"timestamp": at.millis(), "stacktrace": job.trace()}))
                .collect();
            json!({"exceptionHistory": {"entries": entries}})
        }
        ["metrics"] => json!([
            {"id": "numRestarts", "value": job.restarts.to_string()},
            {"id": "numberOfCompletedCheckpoints", "value": job.completed.to_string()},
        ]),
        ["checkpoints", "config"] => json!({
            "interval": if job.program.takes_checkpoints { 2000 } else { i64::MAX },
            "checkpoint_storage": if directory.is_some() { "FileSystemCheckpointStorage" } else { "JobManagerCheckpointStorage" },
            "externalization": {"enabled": true, "delete_on_cancellation": false},
        }),
        ["checkpoints", "details", id] => {
            json!({"external_path": format!("{}/{}/chk-{id}", directory.unwrap_or_default(), job.program.id)})
        }
        _ => return None,
    })
}
