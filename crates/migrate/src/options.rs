//! The options and reporters that would not carry over. Values are never shown: they may be secrets.

use drey_api::config::{Config, Defaults};
use drey_api::options::{self, EVALUATOR_PLUGINS, EXECUTOR_PLUGINS, INERT_OPTIONS, LEADER_ELECTION};
use drey_metrics::{Identity, Reporters};

use crate::report::{Finding, Weight};

const LISTENERS: &str = "kubernetes.operator.plugins.listeners.";

/// By the checks that the operator makes when it starts.
pub(crate) fn of_operator(defaults: &Defaults) -> Vec<Finding> {
    let base = defaults.base();
    let bad_values = defaults.layers().flat_map(|layer| options::bad_values(options::all(), layer));
    let mut refusals: Vec<_> = bad_values.map(|bad| bad.to_string()).collect();
    refusals.extend(drey_process::check_election(base).err().map(|error| error.to_string()));
    let lost_reporters = Reporters::configure(base, &Identity::default()).map_or_else(
        |problem| {
            refusals.push(problem.to_string());
            Vec::new()
        },
        |reporters| reporters.warnings,
    );
    let mut findings: Vec<_> = refusals.into_iter().map(|text| Finding::new(Weight::Blocker, text)).collect();
    findings.extend(lost_reporters.into_iter().map(|text| Finding::new(Weight::Lost, text)));
    findings.extend(base.under(LISTENERS).filter_map(|(key, _)| key.strip_suffix(".class")).map(|name| {
        let text = format!("the listener `{name}` needs a JVM; `{}` gets the same news", options::EVENT_SINK.key());
        Finding::new(Weight::Lost, text)
    }));
    findings.extend(defaults.layers().flat_map(without_effect));
    if base.get(&options::DELETION_PROPAGATION) == options::Propagation::Orphan {
        let key = options::DELETION_PROPAGATION.key();
        let text = format!("`{key}: ORPHAN` acts as `BACKGROUND`, since it would leave a stopped job's pods running");
        findings.push(Finding::new(Weight::Differs, text));
    }
    if !base.get(&LEADER_ELECTION) {
        let text = "leader election is off, so the Java operator must have stopped before Drey starts";
        findings.push(Finding::new(Weight::Note, text));
    }
    findings
}

/// Of one layer of the operator's options, or of a resource's own.
pub(crate) fn without_effect(config: &Config) -> Vec<Finding> {
    let unknown = config.iter().filter_map(|(key, _)| {
        let nearest = options::misspelling(key)?;
        Some(Finding::new(Weight::Lost, format!("`{key}` is not an option of Drey's; the nearest is `{nearest}`")))
    });
    let inert = INERT_OPTIONS.iter().filter_map(|option| option.keys.iter().find(|key| config.raw(key).is_some()));
    let inert = inert.map(|key| Finding::new(Weight::Note, format!("`{key}` has no effect; `drey options` says why")));
    let plugins = [EVALUATOR_PLUGINS, EXECUTOR_PLUGINS].into_iter().filter(|option| !config.get(option).is_empty());
    let plugins = plugins.map(|option| {
        Finding::new(Weight::Lost, format!("`{}` names Java plugins, so the autoscaler only advises", option.key()))
    });
    unknown.chain(inert).chain(plugins).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(options: &[(&str, &str)]) -> Vec<Finding> {
        let election = [("leader-election.enabled", "true"), ("leader-election.lease-name", "lease")];
        let full = election.iter().chain(options).map(|(key, value)| (format!("kubernetes.operator.{key}"), *value));
        of_operator(&Defaults::new(full.collect()))
    }

    #[test]
    fn the_charts_defaults_carry_over() {
        let reporter = ("metrics.reporter.slf4j.factory.class", "org.apache.flink.metrics.slf4j.Slf4jReporterFactory");
        assert_eq!(findings(&[reporter, ("reconcile.interval", "15 s")]), []);
    }

    #[test]
    fn each_loss_is_named_and_no_value_is() {
        for (key, value, weight, named) in [
            ("reconcile.interval", "hunter2", Weight::Blocker, "reconcile.interval"),
            (
                "default-configuration.namespace.a.kubernetes.operator.job.restart.failed",
                "hunter2",
                Weight::Blocker,
                "restart.failed",
            ),
            ("leader-election.renew-deadline", "1 h", Weight::Blocker, "renew-deadline"),
            (
                "metrics.reporter.s.factory.class",
                "org.apache.flink.metrics.statsd.StatsDReporterFactory",
                Weight::Blocker,
                "s.host",
            ),
            (
                "metrics.reporter.j.factory.class",
                "org.apache.flink.metrics.jmx.JMXReporterFactory",
                Weight::Lost,
                "`j`",
            ),
            ("plugins.listeners.audit.class", "hunter2", Weight::Lost, "`audit`"),
            ("job.autoscaler.scaling.custom-executors", "hunter2", Weight::Lost, "custom-executors"),
            ("reconcile.intervall", "hunter2", Weight::Lost, "reconcile.intervall"),
            ("retry.max.attempts", "hunter2", Weight::Note, "retry.max.attempts"),
            ("resource.cleanup.force-delete-stuck-pods.enabled", "true", Weight::Note, "has no effect"),
            ("resource.deletion.propagation", "ORPHAN", Weight::Differs, "BACKGROUND"),
            ("leader-election.enabled", "false", Weight::Note, "must have stopped"),
        ] {
            let found = findings(&[(key, value)]);
            let [finding] = &found[..] else { panic!("{key}: {found:?}") };
            assert_eq!(finding.weight, weight, "{key}");
            assert!(finding.message.contains(named) && !finding.message.contains("hunter2"), "{finding:?}");
        }
    }
}
