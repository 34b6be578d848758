//! The loop that carries steps out. The operator and the simulator both run it, each with a
//! [`World`] of its own, so the order of reads, writes and effects is itself under test.

use drey_api::Time;
use drey_api::config::Defaults;

use crate::refusal::{self, AfterFailure};
use crate::{
    ActionError, AnyResource, AnyStatus, Decision, Effect, Event, Fact, Memory, Observation, Query, Reason, Situation,
    Standing, Step, Unknown, Wake, decide, schema,
};

/// After this many steps in a row, other resources get their turn.
const MAX_STEPS: usize = 24;
/// Far more reads than any valid spec needs for one step. Further reads fail without being made.
const MAX_READS: usize = 5000;

/// All the I/O that a reconcile of one resource needs.
pub trait World {
    fn now(&self) -> Time;

    fn read(&mut self, resource: &AnyResource, query: &Query) -> impl Future<Output = Result<Fact, Unknown>> + Send;

    /// A consistent read of whatever has the resource's name now.
    fn refresh(&mut self, resource: &AnyResource) -> impl Future<Output = Result<Option<AnyResource>, Unknown>> + Send;

    /// Stores the status over exactly this version of the resource, and returns the new version.
    fn write_status(
        &mut self,
        resource: &AnyResource,
        status: &AnyStatus,
    ) -> impl Future<Output = Result<AnyResource, ActionError>> + Send;

    /// Returns the new version of the resource, if the effect changed it.
    fn perform(
        &mut self,
        resource: &AnyResource,
        effect: &Effect,
    ) -> impl Future<Output = Result<Option<AnyResource>, ActionError>> + Send;

    /// Must neither wait nor fail.
    fn publish(&mut self, resource: &AnyResource, event: Event);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Reconciled {
        wake: Wake,
        standing: Standing,
        reason: String,
        /// See [`Step::causes`].
        causes: Vec<Reason>,
    },
    /// The resource is gone, or another one has its name.
    Gone,
    /// The resource itself could not be read or written.
    Failed(String),
}

/// Takes steps until there is something to wait for. `resource` follows each write's reply.
pub async fn reconcile(
    world: &mut impl World,
    resource: &mut AnyResource,
    defaults: &Defaults,
    memory: &mut Memory,
) -> Outcome {
    let mut outcome = Outcome::Failed("the resource keeps changing".into());
    for _ in 0..MAX_STEPS {
        let mut step = plan(world, resource, defaults, memory).await;
        let mut committed = commit(world, resource, &mut step).await;
        if let (Err(Failure::Write(error)), Some(status)) = (&committed, &step.status) {
            match refusal::note_failure(memory, status, error.clone(), world.now()) {
                AfterFailure::Replan => continue,
                AfterFailure::RetryLater => {}
                AfterFailure::Report => {
                    let observation = &Observation::default();
                    step =
                        refusal::replace(Situation { resource, defaults, observation, memory, now: world.now() }, step);
                    committed = commit_error(world, resource, &mut step).await;
                }
            }
        }
        match committed {
            Ok(Commit::Current) => outcome = act(world, resource, memory, step).await,
            Ok(Commit::Superseded) => continue,
            Ok(Commit::Gone) => return Outcome::Gone,
            Err(failure) => return Outcome::Failed(failure.to_string()),
        }
        if !matches!(outcome, Outcome::Reconciled { wake: Wake::Now, .. }) {
            break;
        }
    }
    outcome
}

/// Reads until the planner can decide. This changes nothing.
pub async fn plan(world: &mut impl World, resource: &AnyResource, defaults: &Defaults, memory: &Memory) -> Step {
    let mut observation = Observation::default();
    let with_unstored = memory.writes.unstored.as_deref().map(|status| resource.clone().with_status(status.clone()));
    let resource = with_unstored.as_ref().unwrap_or(resource);
    let mut now = world.now();
    loop {
        match decide(Situation { resource, defaults, observation: &observation, memory, now }) {
            Decision::Act(mut step) => {
                // The stored status says nothing of why the deletion waits.
                if step.status.is_none() && step.standing == Standing::Stalled {
                    step.status = memory.writes.unstored.as_deref().cloned();
                }
                return *step;
            }
            Decision::Read(query) => {
                let answer = if observation.len() < MAX_READS {
                    let answer = world.read(resource, &query).await;
                    now = world.now();
                    answer
                } else {
                    // The time stands still from here on, so that no query which depends on it is asked for ever.
                    Err(Unknown("this step has made too many reads".into()))
                };
                observation.insert(query, answer);
            }
        }
    }
}

enum Commit {
    Current,
    Superseded,
    Gone,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("could not write the status: {0}")]
    Write(ActionError),
    #[error("could not read the resource: {0}")]
    Read(Unknown),
}

/// Stores the step's status. No effect starts unless the step was decided from the current version
/// of the resource, which a status write proves, and otherwise a read.
async fn commit(world: &mut impl World, resource: &mut AnyResource, step: &mut Step) -> Result<Commit, Failure> {
    // These effects carry a check of their own, or only read.
    let needs_no_check =
        |effect: &Effect| matches!(effect, Effect::SetFinalizers(_) | Effect::Label(_) | Effect::Autoscale(_));
    let mut is_stale = false;
    step.status.take_if(|status| step.memory.writes.schema.makes_no_change(resource, status));
    if let Some(status) = &step.status {
        match store(world, resource, status, &mut step.memory).await {
            Ok(()) => return Ok(Commit::Current),
            Err(ActionError::Conflict) => is_stale = true,
            Err(error) => return Err(Failure::Write(error)),
        }
    } else if step.actions.iter().all(|action| needs_no_check(&action.effect)) {
        return Ok(Commit::Current);
    }
    let current = world.refresh(resource).await.map_err(Failure::Read)?;
    let Some(current) = current.filter(|current| current.metadata().uid == resource.metadata().uid) else {
        return Ok(Commit::Gone);
    };
    is_stale |= current.metadata().resource_version != resource.metadata().resource_version;
    *resource = current;
    Ok(if is_stale { Commit::Superseded } else { Commit::Current })
}

/// A write counts only if its reply holds all that safety needs.
async fn store(
    world: &mut impl World,
    resource: &mut AnyResource,
    status: &AnyStatus,
    memory: &mut Memory,
) -> Result<(), ActionError> {
    *resource = world.write_status(resource, status).await?;
    let stored = resource.status();
    if let Some(field) = schema::lost_field(status, stored.as_ref()) {
        return Err(ActionError::Refused(format!(
            "it drops or changes `{field}`; check the CRD and admission policies"
        )));
    }
    if let Some(stored) = stored.filter(|_| !matches!(status, AnyStatus::ErrorOnly { .. })) {
        memory.writes.schema.learn(resource.metadata().generation, status, &stored);
        (memory.writes.failures, memory.writes.unstored) = (None, None);
    }
    Ok(())
}

/// Commits the step that reports a refusal. If even its error is refused, the Event has to do.
async fn commit_error(world: &mut impl World, resource: &mut AnyResource, step: &mut Step) -> Result<Commit, Failure> {
    match commit(world, resource, step).await {
        Err(Failure::Write(_)) => {
            step.status = None;
            commit(world, resource, step).await
        }
        committed => committed,
    }
}

async fn act(world: &mut impl World, resource: &mut AnyResource, memory: &mut Memory, step: Step) -> Outcome {
    let Step { actions, events, standing, reason, causes, mut wake, .. } = step;
    *memory = step.memory;
    for event in events {
        world.publish(resource, event);
    }
    for action in &actions {
        let result = world.perform(resource, &action.effect).await;
        let result = result.map(|changed| {
            if let Some(changed) = changed {
                *resource = changed;
            }
        });
        let has_failed = result.is_err();
        memory.record(action, result, world.now());
        if has_failed {
            // The next step reports the failure, and sets the time of the next attempt.
            wake = Wake::Now;
            break;
        }
    }
    Outcome::Reconciled { wake, standing, reason, causes }
}
