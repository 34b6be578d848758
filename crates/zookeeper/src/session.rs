//! A session that lasts for one call.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::mpsc;
use std::time::Duration;

use drey_api::Problem;
use drey_api::config::{Config, StringMap};
use futures_util::future::select_all;
use spawns_core::{Spawn, Task};
use tokio::time::timeout;
use zookeeper_client::{Client, Connector};

use crate::relay::Relay;
use crate::{Error, keys};

/// A session that could not say goodbye expires by itself.
const GOODBYE_DEADLINE: Duration = Duration::from_millis(500);
const MAX_SESSION_TIMEOUT: Duration = Duration::from_secs(30);
/// Any of them will do, so the rest of a longer quorum is not tried.
const MAX_SERVERS: usize = 16;

pub(crate) struct Quorum {
    servers: String,
    credentials: StringMap,
    deadline: Duration,
}

impl Quorum {
    pub(crate) fn new(config: &Config, deadline: Duration) -> Result<Self, Problem> {
        let servers = config.get(&keys::QUORUM).split(',').map(str::trim).collect::<Vec<_>>().join(",");
        if servers.is_empty() {
            let fix = "set it to the servers, as in `zk-0:2181,zk-1:2181`";
            return Err(Problem::in_config(keys::QUORUM.key(), "ZooKeeper HA needs a quorum", fix));
        }
        Ok(Self { servers, credentials: config.try_get(&keys::AUTHORIZATION)?, deadline })
    }

    pub(crate) async fn run<T, F>(&self, work: impl FnOnce(Client) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        // A chroot may follow the last server.
        let servers = self.servers.replace("tcp://", "");
        let (servers, chroot) = servers.split_at(servers.find('/').unwrap_or(servers.len()));
        let (mut relays, mut addresses) = (Vec::new(), Vec::new());
        for server in servers.split(',').take(MAX_SERVERS) {
            let (relay, address) = Relay::open(server).await?;
            relays.push(relay);
            addresses.push(address.to_string());
        }
        let received = AtomicUsize::new(0);
        let relaying = select_all(relays.iter().map(|relay| Box::pin(relay.run(&received))));
        let call = async {
            let (client, connection) = self.connect(&(addresses.join(",") + chroot)).await?;
            let mut connection = Box::into_pin(connection.future);
            let mut work = pin!(async {
                // The server that answers may lag behind its leader.
                client.sync("/").await?;
                work(client).await
            });
            tokio::select! {
                outcome = &mut work => {
                    // The work has dropped the client, so the connection now closes the session.
                    let _ = timeout(GOODBYE_DEADLINE, connection).await;
                    outcome
                }
                () = &mut connection => work.await,
            }
        };
        tokio::select! {
            outcome = timeout(self.deadline, call) => outcome.map_err(|_| Error::TimedOut(self.deadline))?,
            (error, ..) = relaying => Err(error),
        }
    }

    /// The library would detach the task that serves the connection. Here the caller gets it instead.
    async fn connect(&self, servers: &str) -> Result<(Client, Task), Error> {
        // A silent server costs two fifths of the session timeout, so there is time to try a third.
        let connector = Client::connector().with_session_timeout(self.deadline.min(MAX_SESSION_TIMEOUT));
        let authorize =
            |connector: Connector, (scheme, secret): (&String, &String)| connector.with_auth(scheme, secret.as_bytes());
        let connector = self.credentials.iter().fold(connector.with_fail_eagerly(), authorize);

        let (sender, tasks) = mpsc::channel();
        let (spawner, mut connecting) = (HandOver(sender), pin!(connector.connect(servers)));
        let client = poll_fn(|context| {
            let _scope = spawns_core::enter(&spawner);
            connecting.as_mut().poll(context)
        });
        Ok((client.await?, tasks.try_recv().map_err(|_| Error::Failed("the client started no connection".into()))?))
    }
}

struct HandOver(mpsc::Sender<Task>);

impl Spawn for HandOver {
    fn spawn(&self, task: Task) {
        let _ = self.0.send(task);
    }
}
