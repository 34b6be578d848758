//! `why`: reads what an [`Explanation`] needs, and prints it.

use std::time::Duration;

use anyhow::Result;
use drey_core::Standing;
use drey_explain::text::age;
use drey_explain::vitals::Vitals;
use drey_explain::why::{Advice, Explanation, Operator, PodTrouble, awaits_operator, incoming_side};
use drey_process::now;

use crate::cluster::Stored;
use crate::exit::Exit;
use crate::output::{FAINT, Output, PLAIN, STRONG, Sheet, WARNING, paint, style_of};
use crate::program::program;
use crate::session::{NameArg, Session, SessionArgs};

/// A working operator picks up an edit in far less time.
const REACTION_TIME: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
pub struct Why {
    #[command(flatten)]
    name: NameArg,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    session: SessionArgs,
}

impl Why {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.session).await?;
        let mut stored = session.cluster.find(&self.name.text).await?;
        let mut is_unattended = false;
        if awaits_operator(&stored.resource) {
            tokio::time::sleep(REACTION_TIME).await;
            stored = session.cluster.resource(&stored.resource.reference()).await?.unwrap_or(stored);
            is_unattended = awaits_operator(&stored.resource);
        }
        let (mut explanation, vitals) = explain(&session, &stored).await?;
        let operator = session.operators.serving(&stored.metadata().namespace).map(|found| Operator {
            namespace: &found.namespace,
            defaults: &found.defaults,
            is_down: found.is_down(),
        });
        explanation.consider_operator(operator, is_unattended, &vitals);
        explanation.advice = explanation.advice.map(|advice| advice.for_program(program()));
        self.output.print(&explanation, || text(&explanation))?;
        Ok(if explanation.standing == Standing::Settled { Exit::Success } else { Exit::Negative })
    }
}

async fn explain(session: &Session, stored: &Stored) -> Result<(Explanation, Vitals)> {
    let (cluster, resource) = (&session.cluster, &stored.resource);
    let namespace = &resource.metadata().namespace;
    let defaults = session.defaults(namespace);
    let (step, gaps) = cluster.next_step(resource, defaults).await;
    let mut explanation = Explanation::new(resource, step, &gaps);

    let host = match incoming_side(resource) {
        Some(side) => cluster.resource(&side).await?,
        None => cluster.host_of(stored).await?,
    };
    let host = host.map(|host| host.resource);
    let vitals = cluster.vitals(resource, host.as_ref(), defaults).await.and_then(Result::ok).unwrap_or_default();
    explanation.consider_job(resource, host.as_ref(), &vitals, now());
    if let Some(host) = &host {
        explanation.consider_losses(host, now());
    }
    let outdated = session.outdated_defaults(resource, host.as_ref()).await.join(", ");
    if !outdated.is_empty() {
        explanation.notes.push(format!("A restart would bring the operator's newer defaults for {outdated}."));
    }
    if let Some(host) = host.filter(|_| explanation.standing != Standing::Settled) {
        let worst = cluster.worst_pod(namespace, &host.metadata().name).await;
        explanation.consider_pods(resource, &host, defaults, worst.map_err(|error| error.to_string()));
    }
    Ok((explanation, vitals))
}

fn text(explanation: &Explanation) -> String {
    let verdict = match explanation.standing {
        Standing::Settled => "is fine",
        Standing::Moving => "is on its way",
        Standing::Troubled => "is in trouble",
        Standing::Stalled => "is stuck",
    };
    let since = explanation.since.map(|time| format!(" for {}", age(now().since(time)))).unwrap_or_default();
    let verdict = paint(style_of(explanation.standing), verdict);
    let heading = format!("{} {verdict}: {}{since}\n", paint(STRONG, &explanation.resource), explanation.state);

    let mut sheet = Sheet::default();
    sheet.add("Now", PLAIN, &explanation.reason);
    if let Some(reported) = &explanation.reported {
        sheet.add("Reported", WARNING, reported);
    }
    if let Some(PodTrouble { pod, reason, message, log, .. }) = &explanation.pod {
        let is_said = explanation.reason.contains(message);
        sheet.add(
            "Cause",
            WARNING,
            &if is_said { format!("Pod {pod}: {reason}") } else { format!("Pod {pod}: {reason}: {message}") },
        );
        sheet.add_lines("Log", WARNING, log);
    }
    let mut has_cause = explanation.pod.is_some();
    for cause in explanation.lost_task_manager.iter().chain(&explanation.exception) {
        sheet.add(if std::mem::replace(&mut has_cause, true) { "Also" } else { "Cause" }, WARNING, cause);
    }
    if !explanation.next_steps.is_empty() {
        sheet.add("Next", PLAIN, &format!("The operator will {}.", explanation.next_steps.join(", and ")));
    }
    if let Some(time) = explanation.rollback_at {
        let text =
            format!("Unless this spec runs within {}, Drey rolls back to the last stable one.", age(time.since(now())));
        sheet.add("Rollback", WARNING, &text);
    }
    if let Some(state) = &explanation.job_state {
        sheet.add("State", PLAIN, state);
    }
    if let Some(Advice { text, command }) = &explanation.advice {
        sheet.add("Try", PLAIN, text);
        sheet.add_lines("", STRONG, command.as_slice());
    } else if explanation.standing == Standing::Moving {
        sheet.add("Try", PLAIN, &format!("Nothing yet. `{} status -w` follows it.", program()));
    }
    for note in &explanation.notes {
        sheet.add("Note", FAINT, note);
    }
    heading + &sheet.finish()
}
