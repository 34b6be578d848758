//! The admission webhook. It refuses what the operator would refuse, and warns of what is risky.
//!
//! It holds no state and takes no part in the election, so any number of replicas may serve.

mod admission;
mod certificate;
mod cluster;
mod environment;
mod fatal;
mod review;
mod room;
mod routes;
mod server;

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use certificate::Keeper;
use cluster::Cluster;
use drey_api::config::Defaults;
use drey_api::options;
use drey_flink::cluster::FILE_OPTIONS;
use drey_process::logging::LevelSwitch;
use drey_process::{Environment, Settings};
use drey_tls::{FileKey, StoreError};
use environment::KeySource;
pub use environment::WebhookEnvironment;
pub use fatal::Fatal;
use rustls::server::ResolvesServerCert;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// Serves until `shutdown`, and then drains. When this returns, nothing that it started is left.
pub async fn run(
    webhook: WebhookEnvironment,
    environment: Environment,
    settings: Settings,
    log_level: LevelSwitch,
    shutdown: CancellationToken,
) -> Result<(), Fatal> {
    // Fails only if it is installed already.
    #[expect(deprecated, reason = "ring needs no C toolchain; it lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let port = webhook.port;
    let listener = drey_process::listen(port).await.map_err(|cause| Fatal::Port { port, cause })?;
    let cluster = Cluster::connect(&environment).await;
    let Some(key) = shutdown.run_until_cancelled(Key::open(webhook.key, &cluster)).await else { return Ok(()) };
    let Key { resolver, keeper } = key?;
    let cluster = cluster.inspect_err(|cause| tracing::warn!("Other resources cannot be looked up: {cause}")).ok();

    let drain_deadline = settings.defaults.base().get(&options::TERMINATION_TIMEOUT);
    let (publish, defaults) = watch::channel(defaults_of(&settings));
    let router = routes::router(admission::Judge { defaults, cluster }, shutdown.clone());
    let tls = resolver.map(|key| TlsAcceptor::from(Arc::new(drey_tls::server_config(key))));
    let rotate = async {
        match keeper {
            Some(keeper) => keeper.run().await,
            None => std::future::pending().await,
        }
    };
    tracing::info!("The webhook of Drey {} has started on port {port}", env!("CARGO_PKG_VERSION"));
    tokio::select! {
        () = server::serve(listener, tls, router, &shutdown, drain_deadline) => Ok(()),
        never = reload(&environment, settings, &log_level, &publish) => match never {},
        never = rotate => match never {},
    }
}

struct Key {
    resolver: Option<Arc<dyn ResolvesServerCert>>,
    keeper: Option<Keeper>,
}

impl Key {
    async fn open(source: KeySource, cluster: &Result<Cluster, String>) -> Result<Self, Fatal> {
        let in_file = |path: &Path, key: Result<FileKey, StoreError>| match key {
            Ok(key) => Ok(Self { resolver: Some(Arc::new(key)), keeper: None }),
            Err(cause) => Err(Fatal::Key { path: path.into(), cause }),
        };
        match source {
            KeySource::None => {
                tracing::warn!("No key is configured, so the webhook speaks plain HTTP");
                Ok(Self { resolver: None, keeper: None })
            }
            KeySource::Store { path, password } => in_file(&path, FileKey::from_store(&path, &password)),
            KeySource::Pem { chain, key } => in_file(&chain, FileKey::from_pem(&chain, &key)),
            KeySource::Own(own) => {
                let cluster = cluster.clone().map_err(Fatal::Credentials)?;
                let keeper = Keeper::start(own, &cluster).await.map_err(Fatal::Certificate)?;
                Ok(Self { resolver: Some(keeper.key()), keeper: Some(keeper) })
            }
        }
    }
}

/// The Java chart mounts users' volumes only in the operator's container. So a file that specs may
/// name, and that is not here, is taken to be there and to be harmless.
fn defaults_of(settings: &Settings) -> Arc<Defaults> {
    let mut defaults = settings.defaults.clone();
    let named = settings.defaults.layers().flat_map(|layer| FILE_OPTIONS.iter().filter_map(|option| layer.get(option)));
    for path in defaults.base().get(&options::ALLOWED_FILES).into_iter().chain(named) {
        defaults.files.allowed.entry(path).or_insert_with(|| b"{}".into());
    }
    Arc::new(defaults)
}

/// Follows the operator's options, so that both judge a spec by the same defaults.
async fn reload(
    environment: &Environment,
    mut current: Settings,
    log_level: &LevelSwitch,
    publish: &watch::Sender<Arc<Defaults>>,
) -> Infallible {
    if !current.defaults.base().get(&options::RELOAD) {
        return std::future::pending().await;
    }
    let interval = current.defaults.base().get(&options::RELOAD_INTERVAL).0;
    loop {
        tokio::time::sleep(interval).await;
        match Settings::load(environment) {
            Ok(settings) if settings == current => {}
            Ok(settings) => {
                log_level.set(settings.log_level);
                publish.send_replace(defaults_of(&settings));
                current = settings;
                tracing::info!("The options have been read again");
            }
            Err(error) => tracing::error!("Keeping the old options: {error}"),
        }
    }
}
