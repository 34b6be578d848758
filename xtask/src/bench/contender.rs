//! Either operator, as a process to measure.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::Pid;
use serde_json::Value;

use crate::harness::{JavaCheckout, JavaOperator, Operator, Stage};
use crate::shell;

/// What the Java operator's chart sets, beyond what has no effect here.
const CHART_DEFAULTS: [(&str, &str); 4] = [
    ("kubernetes.operator.reconcile.interval", "15 s"),
    ("kubernetes.operator.observer.progress-check.interval", "5 s"),
    ("kubernetes.operator.metrics.reporter.slf4j.factory.class", "org.apache.flink.metrics.slf4j.Slf4jReporterFactory"),
    ("kubernetes.operator.metrics.reporter.slf4j.interval", "5 MINUTE"),
];

pub(super) enum Entrant {
    Drey,
    /// With its largest heap.
    Java(JavaCheckout, Option<String>),
}

pub(super) enum Contender {
    Drey(Operator),
    Java(JavaOperator),
}

impl Entrant {
    pub(super) async fn start(&self, stage: &Stage) -> Result<Contender> {
        self.start_with(stage, &[]).await
    }

    pub(super) async fn start_with(&self, stage: &Stage, more_options: &[(&str, &str)]) -> Result<Contender> {
        let (account, namespace) = (stage.kubeconfig.path(), &stage.cluster.namespace);
        let options = [&CHART_DEFAULTS[..], more_options].concat();
        Ok(match self {
            Self::Drey => Contender::Drey(Operator::start(account, namespace, &options).await?),
            Self::Java(checkout, heap) => {
                let heap = heap.as_ref().map(|size| format!("-Xmx{size}"));
                let arguments = Vec::from_iter(heap.as_deref());
                Contender::Java(JavaOperator::start(checkout, account, namespace, &options, &arguments).await?)
            }
        })
    }
}

impl Contender {
    fn pid(&self) -> Pid {
        match self {
            Self::Drey(operator) => operator.pid(),
            Self::Java(operator) => operator.pid(),
        }
    }

    pub(super) fn resident_mebibytes(&self) -> Result<f64> {
        resident_mebibytes(self.pid())
    }

    /// No cap on its heap could bring a JVM below this: all else that is resident, and its live objects.
    pub(super) fn least_mebibytes(&self) -> Result<f64> {
        if matches!(self, Self::Drey(_)) {
            return self.resident_mebibytes();
        }
        let (pid, resident) = (self.pid().as_raw_nonzero().to_string(), self.resident_mebibytes()?);
        let heap = || -> Result<[f64; 2]> {
            let report = shell::output(Command::new("jcmd").args([&pid, "GC.heap_info"]), "")?;
            let size = |word| Some(report.split_once(word)?.1.split_once('K')?.0.trim().parse::<f64>().ok()? / 1024.0);
            Ok(size("total").zip(size("used")).context("jcmd reports no heap")?.into())
        };
        let [committed, _] = heap()?;
        shell::output(Command::new("jcmd").args([&pid, "GC.run"]), "")?;
        let [_, live] = heap()?;
        Ok((resident - committed).max(0.0) + live)
    }

    /// Its retries of a reply that the stand-in got wrong would count against it.
    pub(super) fn check_it_understood_flink(&self) -> Result<()> {
        let Self::Java(operator) = self else { return Ok(()) };
        let log = operator.log();
        let complaint = log.lines().find(|line| line.contains("neither of the expected type"));
        complaint.map_or(Ok(()), |line| bail!("the Java operator cannot read a reply of the stand-in: {line}"))
    }

    /// In user and kernel mode, which Linux counts in hundredths of a second.
    pub(super) fn cpu_time(&self) -> Result<Duration> {
        let stat = file_of(self.pid(), "stat")?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(10 * fields.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
    }
}

fn file_of(process: Pid, name: &str) -> Result<String> {
    Ok(std::fs::read_to_string(format!("/proc/{}/{name}", process.as_raw_nonzero()))?)
}

pub(super) fn resident_mebibytes(process: Pid) -> Result<f64> {
    let status = file_of(process, "status")?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    Ok(size.context("the kernel reports no resident size")?.parse::<f64>()? / 1024.0)
}

/// Whether the status says that the job runs with this `restartNonce`, in words that both operators use.
pub(super) fn runs(resource: &Value, nonce: u32) -> bool {
    let status = &resource["status"];
    let record = status["reconciliationStatus"]["lastReconciledSpec"].as_str().unwrap_or_default();
    status["jobStatus"]["state"] == "RUNNING"
        && status["reconciliationStatus"]["state"] == "DEPLOYED"
        && record.contains(&format!(r#""restartNonce":{nonce},"#))
}
