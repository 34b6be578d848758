//! A quorum that fails is never taken for one that holds nothing.
#![cfg(test)]

use std::time::Duration;

use drey_api::Time;
use drey_api::config::Config;
use drey_zookeeper::{Error, HaStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

async fn store(deadline: Duration) -> (HaStore, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config =
        Config::from_iter([("high-availability.zookeeper.quorum", listener.local_addr().unwrap().to_string())]);
    (HaStore::new(&config, "a", deadline).unwrap(), listener)
}

#[test]
fn a_quorum_is_required() {
    let problem = HaStore::new(&Config::default(), "a", Duration::MAX).err().unwrap();
    assert_eq!(problem.field, "spec.flinkConfiguration[high-availability.zookeeper.quorum]");
}

#[tokio::test]
async fn a_closed_port_is_an_error() {
    let (store, listener) = store(Duration::MAX).await;
    drop(listener);
    // Spawned, to show that the calls are `Send`.
    let calls = async move { [store.read().await.err(), store.delete("/flink/a/leader", "1").await.err()] };
    assert_eq!(tokio::spawn(calls).await.unwrap(), [Some(Error::Unreachable), Some(Error::Unreachable)]);
}

#[tokio::test]
async fn a_silent_server_is_an_error() {
    let (store, _listener) = store(Duration::from_millis(200)).await;
    assert!(matches!(store.read().await, Err(Error::Unreachable | Error::TimedOut(_))));
}

#[tokio::test]
async fn a_call_that_is_dropped_in_mid_session_closes_its_socket() {
    let (store, listener) = store(Duration::MAX).await;
    let open_session = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        // An hour's timeout, session 1 and a password; then the answer to the first ping.
        let accepted = [&[0; 4][..], &3_600_000_i32.to_be_bytes(), &1_i64.to_be_bytes(), &[0, 0, 0, 1, 7]].concat();
        let pong = [&(-2_i32).to_be_bytes()[..], &[0; 12]].concat();
        for reply in [Some(accepted), Some(pong), None] {
            let mut request = vec![0; socket.read_u32().await.unwrap() as usize];
            socket.read_exact(&mut request).await.unwrap();
            let Some(reply) = reply else { break };
            socket.write_u32(reply.len().try_into().unwrap()).await.unwrap();
            socket.write_all(&reply).await.unwrap();
        }
        socket
    };
    let mut socket = tokio::select! {
        socket = open_session => socket,
        outcome = store.read() => panic!("{outcome:?}"),
    };
    // A task that was left behind would ask to close the session, and wait.
    assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
}

/// Opens a session, and answers each listing with what `reply` makes of a successful reply's header.
async fn read_from_server(reply: fn(Vec<u8>) -> Vec<u8>) -> Result<(), Error> {
    let (store, listener) = store(Duration::from_secs(30)).await;
    let serve = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        let accepted = [&[0; 4][..], &3_600_000_i32.to_be_bytes(), &1_i64.to_be_bytes(), &[0, 0, 0, 1, 7]].concat();
        let mut first = Some(framed(&accepted));
        loop {
            let mut request = vec![0; socket.read_u32().await.unwrap() as usize];
            socket.read_exact(&mut request).await.unwrap();
            let header = [&request[..4], &[0; 12]].concat();
            // The answer to a `sync` is its path.
            let other = framed(&[&header[..], &request[8..]].concat());
            let answer = first.take().unwrap_or_else(|| if request[7] == 12 { reply(header) } else { other });
            socket.write_all(&answer).await.unwrap();
        }
    };
    tokio::select! {
        biased;
        outcome = store.read() => outcome.map(drop),
        never = serve => never,
    }
}

fn framed(frame: &[u8]) -> Vec<u8> {
    [&u32::try_from(frame.len()).unwrap().to_be_bytes(), frame].concat()
}

#[tokio::test]
async fn a_frame_or_a_list_that_announces_too_much_is_an_error() {
    assert_eq!(read_from_server(|_| i32::MAX.to_be_bytes().into()).await, Err(Error::ReplyTooLarge));
    let endless_list = |header: Vec<u8>| framed(&[&header[..], &i32::MAX.to_be_bytes()].concat());
    assert_eq!(read_from_server(endless_list).await, Err(Error::ReplyTooLarge));
}

#[tokio::test]
async fn only_the_clusters_own_entries_can_be_edited() {
    let (store, _listener) = store(Duration::MAX).await;
    let foreign = format!("/flink/b/jobs/{}", "0".repeat(32));
    for path in ["/", "/flink", "/flink/a/jobs", &foreign] {
        assert_eq!(store.delete(path, "1").await, Err(Error::NoSuchEntry));
    }
    assert_eq!(store.retain("/flink/a/leader", "1", Time::default()).await, Err(Error::NoSuchEntry));
}
