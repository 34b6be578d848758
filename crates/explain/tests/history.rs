//! For generated jobs and edits, the history says what happened in the simulator.

use std::collections::BTreeSet;

use drey_core::history::{Cause, State};
use drey_sim::Trial;

#[test]
fn the_history_has_each_run_with_its_cause_and_its_state() {
    let (mut causes, mut wrong) = (BTreeSet::new(), Vec::new());
    for seed in 0..32 {
        let mut trial = Trial::new(seed);
        for round in 0..4 {
            let (old, new) = trial.edit();
            let before = trial.history().runs.last().map(|run| run.number);
            let seen = trial.play_out();
            let history = trial.history();
            let added = history.runs.last().filter(|run| Some(run.number) > before);
            let mut require = |holds: bool, what| {
                wrong.extend(
                    (!holds).then(|| format!("seed {seed}, edit {round}: {what}\n{:?}\n{seen:?}", history.runs)),
                );
            };
            let has_launched =
                seen.deeds.iter().any(|it| it.starts_with("create Deployment") || it.starts_with("submit job"));
            require(added.is_none() || has_launched, "a run that was not launched");
            let Some(real) = &seen.new_run else { continue };
            let Some(run) = added else {
                require(false, "a run is missing");
                continue;
            };
            let path = real.restored.as_ref().map(|snapshot| snapshot.path.as_deref());
            let is_right = match &run.restored {
                State::Empty => path.is_none(),
                State::Path(recorded) => path == Some(Some(recorded)),
                State::Unknown => run.running_since.is_none(),
            };
            require(is_right, "what was restored");
            let has_new_restart_nonce = old.restart_nonce() != new.restart_nonce();
            require(
                run.cause != Cause::Recovery && (run.cause != Cause::Failure || !has_new_restart_nonce),
                "its cause",
            );
            causes.insert(format!("{:?}", run.cause));
        }
    }
    assert!(wrong.is_empty(), "{} were wrong:\n{}", wrong.len(), wrong[..wrong.len().min(6)].join("\n\n"));
    for cause in ["Edit", "Restart", "Restore", "Resume"] {
        assert!(causes.contains(cause), "no run had the cause {cause}: {causes:?}");
    }
}

#[test]
fn a_redeploy_by_the_autoscaler_keeps_the_spec_as_it_was_written() {
    let runs = Trial::autoscaled().0.history().runs;
    assert_eq!(runs.iter().map(|run| run.cause).collect::<Vec<_>>(), [Cause::Creation, Cause::Autoscaler]);
    assert_eq!(runs[0].spec(), runs[1].spec());
}
