//! `drey autoscaler`: the autoscaler for one Flink cluster, as a process.

use std::error::Error;
use std::process::ExitCode;

use drey_api::config::Config;
use drey_api::options;
use drey_autoscaler_standalone::Standalone;
use drey_process::logging;
use drey_process::{Environment, Settings};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Options, which beat those of the file in `FLINK_CONF_DIR`. `drey options` lists them
    #[arg(value_name = "--KEY VALUE", allow_hyphen_values = true, trailing_var_arg = true)]
    options: Vec<String>,
}

pub(crate) fn main(arguments: &Arguments) -> ExitCode {
    let Err(error) = run(arguments) else { return ExitCode::SUCCESS };
    eprintln!("drey: {error}");
    ExitCode::FAILURE
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let given = parse(&arguments.options)?;
    let settings = Settings::load(&Environment::of_process())?;
    let mut config = settings.defaults.base().clone();
    // An argument beats the file even if it uses an older spelling of the key.
    for option in options::all().filter(|option| option.keys.iter().any(|key| given.raw(key).is_some())) {
        config.retain(|key| !option.keys.contains(&key));
    }
    config.overlay(&given);

    let level = config.try_get(&options::LOG_LEVEL)?.unwrap_or(settings.log_level);
    logging::init(config.try_get(&options::LOG_FORMAT)?, level)?;
    settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let password = std::env::var(config.get(&options::JDBC_PASSWORD_VARIABLE)).ok();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let autoscaler = Standalone::new(config, password, settings.defaults.time_zone).await?;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let shutdown = CancellationToken::new();
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("Stopping");
            shutdown.cancel();
        };
        tokio::join!(autoscaler.run(shutdown.clone()), stop);
        Ok(())
    });
    // A name lookup cannot be cancelled, and nothing waits for its answer any more.
    runtime.shutdown_background();
    outcome
}

/// `--key value`, as the Java autoscaler takes them, or `--key=value`. No error quotes a value.
fn parse(arguments: &[String]) -> Result<Config, String> {
    let mut config = Config::default();
    let mut arguments = (1..).zip(arguments).peekable();
    while let Some((number, argument)) = arguments.next() {
        let option =
            argument.strip_prefix("--").ok_or(format!("argument {number} is not an option; write `--key value`"))?;
        let (key, value) = option.split_once('=').unwrap_or_else(|| {
            // A key alone is a switch.
            (option, arguments.next_if(|(_, next)| !next.starts_with("--")).map_or("true", |(_, value)| value))
        });
        if let Some(nearest) = options::misspelling(key) {
            return Err(format!("`{key}` is not an option; the nearest is `{nearest}`"));
        }
        // Flink's own keys, which are defaults for the jobs, all have a dot.
        let is_own = key.starts_with("autoscaler.") || !key.contains('.');
        if is_own && !options::STANDALONE_AUTOSCALER_OPTIONS.iter().any(|option| option.keys.contains(&key)) {
            return Err(format!("`{key}` is not an option; `drey options` lists them"));
        }
        config.set(key, value);
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Config, String> {
        parse(&line.split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn an_option_has_three_forms() {
        let expected = [("flinkClusterPort", "1"), ("job.autoscaler.enabled", "true"), ("a.b", "c=d")];
        assert_eq!(parsed("--flinkClusterPort 1 --job.autoscaler.enabled --a.b=c=d"), Ok(Config::from_iter(expected)));
    }

    #[test]
    fn a_wrong_argument_is_named_without_its_value() {
        for (line, named) in [
            ("--flinkClusterPort 1 hunter2", "argument 3"),
            ("--autoscaler.standalone.jdbc.password hunter2", "jdbc.password"),
            ("--host=hunter2", "`host`"),
            ("--job.autoscaler.enable hunter2", "`job.autoscaler.enabled`"),
        ] {
            let error = parsed(line).unwrap_err();
            assert!(error.contains(named) && !error.contains("hunter2"), "{error}");
        }
    }
}
