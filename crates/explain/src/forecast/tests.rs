//! For generated jobs and edits, the forecast is what the operator then does in the simulator.

use std::collections::BTreeMap;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use drey_sim::{Aftermath, Trial};

use super::*;

/// `DREY_PLAN_SEEDS` asks for more.
const SEEDS: u64 = 32;
const EDITS_PER_SEED: usize = 4;

fn foresee(trial: &mut Trial, old: &AnyResource, new: &AnyResource) -> Forecast {
    let defaults = trial.defaults();
    let edit = Edit { old: Some(old), new, companions: &[] };
    match pin!(rehearse(trial.world(), edit, &defaults)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready((forecast, _)) => forecast,
        Poll::Pending => panic!("the simulator answers at once"),
    }
}

/// `is_forfeit` if an earlier edit has dropped the state, and nothing has run since.
fn compare(forecast: &Forecast, seen: &Aftermath, is_forfeit: bool) -> Result<(), &'static str> {
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(what) };
    let did = |deed: &str| seen.deeds.iter().any(|line| line.starts_with(deed));
    let stops = ["stop job", "cancel job", "halt Deployment", "delete Deployment"];
    let is_launch = |line: &String| line.starts_with("create Deployment") || line.starts_with("submit job");
    let first_stop = seen
        .deeds
        .iter()
        .take_while(|line| !is_launch(line))
        .find_map(|line| stops.into_iter().find(|deed| line.starts_with(deed)));
    let has_launched = seen.deeds.iter().any(is_launch);

    let launches = matches!(forecast.action, Action::Create | Action::Restart | Action::Resume | Action::Transition);
    require(launches == has_launched, "whether a run is launched")?;
    require(
        (forecast.action == Action::Rescale) == (did("rescale job") || did("scale Deployment")),
        "whether it is rescaled",
    )?;
    let foreseen_stop = forecast.stop.as_ref().map(|stop| match stop {
        Stop::Savepoint { .. } => stops[0],
        Stop::Cancel => stops[1],
        Stop::Halt => stops[2],
        Stop::Remove => stops[3],
    });
    // The old side of a pair stops only if the new one works.
    require(foreseen_stop == first_stop || forecast.action == Action::Transition, "how the job stops")?;

    let Some(run) = &seen.new_run else { return Ok(()) };
    let path = run.restored.as_ref().and_then(|snapshot| snapshot.path.as_ref());
    let is_new_savepoint = run.restored.as_ref().is_some_and(|it| it.kind != "CHECKPOINT" && it.time >= seen.edited_at);
    let is_right = match &forecast.restore {
        Some(Restore::Nothing) => run.restored.is_none(),
        Some(Restore::NewSavepoint) => is_new_savepoint,
        Some(Restore::LastCheckpoint { .. }) => run.restored.is_some() && !is_new_savepoint,
        Some(Restore::Path { path: foreseen }) => path == Some(foreseen),
        None => false,
    };
    require(is_right, "what is restored")?;
    let has_lost_state = run.restored.as_ref().map(|snapshot| snapshot.id) < seen.state_before;
    require(forecast.drops_state || !has_lost_state || is_forfeit, "that no state is dropped")?;
    require(
        !forecast.drops_state || has_lost_state || is_forfeit || seen.state_before.is_none(),
        "that state is dropped",
    )
}

/// The Flink of a session job's cluster does not answer, so the job cannot be cancelled yet.
#[test]
fn an_edit_that_has_to_wait_still_warns_of_its_loss() {
    let silent = |seed| {
        let mut trial = Trial::new(seed);
        trial.silence_flink();
        (trial.edit().0, trial)
    };
    let is_stateful_guest = |it: &AnyResource| {
        it.kind() == Kind::SessionJob && it.job_spec().unwrap().upgrade_mode != UpgradeMode::Stateless
    };
    let (old, mut trial) = (0..SEEDS).map(silent).find(|(old, _)| is_stateful_guest(old)).unwrap();
    let AnyResource::SessionJob(mut new) = old.clone() else { unreachable!() };
    let spec = new.spec.as_mut().unwrap();
    (spec.restart_nonce, spec.job.as_mut().unwrap().upgrade_mode) = (Some(-1), UpgradeMode::Stateless);
    let forecast = foresee(&mut trial, &old, &AnyResource::SessionJob(new));
    assert_eq!((forecast.action, forecast.drops_state), (Action::Wait, true));
}

#[test]
fn a_reset_of_the_autoscaler_is_foreseen_to_restart_the_job() {
    let (mut trial, old) = Trial::autoscaled();
    assert_eq!(foresee(&mut trial, &old, &old).action, Action::None);
    let AnyResource::Deployment(mut new) = old.clone() else { unreachable!() };
    new.spec.as_mut().unwrap().job.as_mut().unwrap().autoscaler_reset_nonce = Some(1);
    new.metadata.generation += 1;
    let forecast = foresee(&mut trial, &old, &AnyResource::Deployment(new));
    assert_eq!((forecast.action, forecast.drops_state), (Action::Restart, true));
}

#[test]
fn an_upgrade_is_foreseen_to_be_warm_or_to_go_cold() {
    let (mut trial, old) = Trial::warm();
    let mut with_option = |key, value| {
        let AnyResource::Deployment(mut new) = old.clone() else { unreachable!() };
        new.spec.as_mut().unwrap().flink_configuration.set(key, value);
        new.metadata.generation += 1;
        foresee(&mut trial, &old, &AnyResource::Deployment(new))
    };
    let warm = with_option("pipeline.name", "other");
    assert_eq!((warm.action, warm.start, warm.stop), (Action::Restart, Some(Start::Warm), Some(Stop::Cancel)));
    let cold = with_option("kubernetes.hostnetwork.enabled", "true");
    assert_eq!((cold.action, cold.stop), (Action::Restart, Some(Stop::Halt)));
    assert!(matches!(cold.start, Some(Start::Cold { reason }) if reason.contains("ports of their node")));
}

#[test]
fn the_operator_does_what_was_foreseen() {
    let seeds = std::env::var("DREY_PLAN_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let (mut tally, mut wrong) = (BTreeMap::<String, usize>::new(), Vec::new());
    for seed in 0..seeds {
        let (mut trial, mut is_forfeit) = (Trial::new(seed), false);
        for round in 0..EDITS_PER_SEED {
            let (old, new) = trial.edit();
            let forecast = foresee(&mut trial, &old, &new);
            let seen = trial.play_out();
            // Beside an invalid edit, the operator keeps trying to launch the spec before it.
            let was_launching = old.common_status().is_some_and(|it| it.lifecycle_state == LifecycleState::Upgrading);
            let is_retry = was_launching && forecast.action == Action::Refuse && seen.new_run.is_none();
            if let Err(what) = compare(&forecast, &seen, is_forfeit)
                && !is_retry
            {
                wrong.push(format!(
                    "seed {seed}, edit {round}, {}: wrong about {what}\n{forecast:?}\n{seen:?}",
                    new.kind()
                ));
            }
            is_forfeit = (is_forfeit || forecast.drops_state) && seen.new_run.is_none();
            let stop = forecast.stop.map(|stop| serde_json::json!(stop)["method"].as_str().unwrap().to_owned());
            let loss = forecast.drops_state.then(|| "loss".to_owned());
            for word in [format!("{:?}", forecast.action)].into_iter().chain(stop).chain(loss) {
                *tally.entry(word).or_default() += 1;
            }
        }
    }
    println!("{tally:?}");
    assert!(wrong.is_empty(), "{} were wrong:\n{}", wrong.len(), wrong[..wrong.len().min(12)].join("\n\n"));
    for word in ["None", "Restart", "Suspend", "Resume", "Transition", "Refuse", "savepoint", "cancel", "halt", "loss"]
    {
        assert!(tally.contains_key(word), "no edit led to {word}: {tally:?}");
    }
}
