//! A relay on loopback between the client library and one server.
//!
//! A spec may name any server. The library buffers a frame of any length, allocates whatever count a
//! list announces, and takes no transport from its caller. So its connections pass through these checks.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::Error;

/// ZooKeeper's own default, `jute.maxbuffer`.
pub(crate) const MAX_FRAME_BYTES: usize = 1 << 20;
/// For all the replies of one call.
pub(crate) const MAX_CALL_BYTES: usize = 4 << 20;
/// The library's retries replace a connection, and do not add one.
const MAX_CONNECTIONS: usize = 2;
const DEFAULT_PORT: u16 = 2181;
const GET_CHILDREN_2: i32 = 12;
/// A reply starts with its request's id, a zxid and an error code.
const REPLY_HEADER_BYTES: usize = 16;

pub(crate) struct Relay {
    listener: TcpListener,
    server: (String, u16),
}

/// Why a connection ended.
enum End {
    Closed,
    TooLarge,
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

impl Relay {
    /// Returns the address for the library too.
    pub(crate) async fn open(server: &str) -> Result<(Self, SocketAddr), Error> {
        let server = host_and_port(server).ok_or(Error::BadAddress)?;
        let failed = |error: io::Error| Error::Failed(format!("cannot listen on loopback: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok((Self { listener, server }, address))
    }

    /// Returns only if the server sends too much. `received` counts over all servers.
    pub(crate) async fn run(&self, received: &AtomicUsize) -> Error {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((client, _)) => connections.push(self.connect(client, received)),
                    Err(error) => return Error::Failed(format!("cannot accept on loopback: {error}")),
                },
                Some(Err(end)) = connections.next() => if matches!(end, End::TooLarge) {
                    return Error::ReplyTooLarge;
                },
            }
        }
    }

    async fn connect(&self, mut client: TcpStream, received: &AtomicUsize) -> Result<Infallible, End> {
        let mut server = TcpStream::connect(&self.server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        // The ids of the requests whose replies are lists.
        let listings = Mutex::new(BTreeSet::new());
        let listings = || listings.lock().unwrap_or_else(PoisonError::into_inner);
        let note_request = |frame: &[u8]| {
            if number_at(frame, 4) == Some(GET_CHILDREN_2) {
                listings().insert(number_at(frame, 0));
            }
            true
        };
        let check_reply = |frame: &[u8]| {
            // Each name takes at least four bytes.
            let count = number_at(frame, REPLY_HEADER_BYTES).and_then(|count| usize::try_from(count).ok());
            let overstates = listings().contains(&number_at(frame, 0)) && count > Some(frame.len() / 4);
            !overstates && received.fetch_add(frame.len(), Ordering::Relaxed) + frame.len() <= MAX_CALL_BYTES
        };
        tokio::select! {
            end = pass_frames(from_client, to_server, note_request) => end,
            end = pass_frames(from_server, to_client, check_reply) => end,
        }
    }
}

async fn pass_frames(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    accepts: impl Fn(&[u8]) -> bool,
) -> Result<Infallible, End> {
    loop {
        let length = from.read_u32().await?;
        if length as usize > MAX_FRAME_BYTES {
            return Err(End::TooLarge);
        }
        let mut frame = Vec::from(length.to_be_bytes());
        frame.resize(4 + length as usize, 0);
        from.read_exact(&mut frame[4..]).await?;
        if !accepts(&frame[4..]) {
            return Err(End::TooLarge);
        }
        to.write_all(&frame).await?;
    }
}

fn number_at(frame: &[u8], offset: usize) -> Option<i32> {
    Some(i32::from_be_bytes(*frame.get(offset..)?.first_chunk()?))
}

/// Reads `host`, `host:port`, `[v6]` or `[v6]:port`.
fn host_and_port(address: &str) -> Option<(String, u16)> {
    let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (address, DEFAULT_PORT),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    (!host.is_empty() && !host.contains('/')).then(|| (host.into(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_lack_its_port() {
        for (address, host, port) in
            [("zk", "zk", 2181), ("zk:1", "zk", 1), ("[::1]", "::1", 2181), ("[::1]:2", "::1", 2)]
        {
            assert_eq!(host_and_port(address), Some((host.into(), port)));
        }
        assert!(["", ":1", "zk:x", "zk:65536"].into_iter().all(|address| host_and_port(address).is_none()));
    }
}
