//! The process around the operator or the webhook: options, logs, signals and the exit code.

use std::error::Error;
use std::fs::OpenOptions;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use drey_api::options::{IGNORED_PLUGINS, LOG_FORMAT};
use drey_process::logging::{self, LevelSwitch};
use drey_process::{Environment, Settings};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::plugins;

/// The work is mostly waiting, and each thread has a stack and an arena of its own.
const MAX_THREADS: usize = 4;
/// Each name lookup takes a thread. They take turns, so a fleet's steady lookups would keep all those of a burst alive.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(100);

pub(crate) fn main<Fatal: Error + 'static>(
    service: impl AsyncFnOnce(Environment, Settings, LevelSwitch, CancellationToken) -> Result<(), Fatal>,
) -> ExitCode {
    let Err(error) = run(service) else { return ExitCode::SUCCESS };
    let line = format!("drey: {}\n", error.to_string().replace('\n', " "));
    eprint!("{line}");
    // In a pod, `kubectl describe` shows this file.
    if let Ok(mut file) = OpenOptions::new().write(true).truncate(true).open("/dev/termination-log") {
        let _ = file.write_all(line.as_bytes());
    }
    ExitCode::FAILURE
}

fn run<Fatal: Error + 'static>(
    service: impl AsyncFnOnce(Environment, Settings, LevelSwitch, CancellationToken) -> Result<(), Fatal>,
) -> Result<(), Box<dyn Error>> {
    let environment = Environment::of_process();
    let settings = Settings::load(&environment)?;
    let level = logging::init(settings.defaults.base().get(&LOG_FORMAT), settings.log_level)?;
    std::panic::set_hook(Box::new(|panic| tracing::error!("A fault in Drey: {panic}")));
    let plugin_warnings = plugins::check(&plugins::directory(), &settings.defaults.base().get(&IGNORED_PLUGINS))?;
    for warning in plugin_warnings {
        tracing::warn!("{warning}");
    }

    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(threads).thread_keep_alive(IDLE_THREAD_LIFE).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let shutdown = CancellationToken::new();
        let mut service = std::pin::pin!(service(environment, settings, level, shutdown.clone()));
        tokio::select! {
            outcome = &mut service => return Ok(outcome?),
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("Stopping");
        shutdown.cancel();
        Ok(service.await?)
    });
    // A name lookup cannot be cancelled, and nothing waits for its answer any more.
    runtime.shutdown_timeout(Duration::from_millis(100));
    outcome
}
