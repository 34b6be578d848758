//! Deletes trees of nodes.
//!
//! ZooKeeper takes no czxid as a precondition. So a tree is listed first, its czxid is confirmed,
//! and one transaction then deletes exactly the listed nodes, at their listed versions, or nothing.

use futures_util::future::try_join_all;
use zookeeper_client::{Client, Error as ZkError, Stat};

use crate::Error;

pub(crate) const MAX_NODES: usize = 100_000;
/// Keeps a transaction well below ZooKeeper's limit of 1 MB. A job has a few dozen nodes.
const TRANSACTION_NODES: usize = 1000;
/// Each path repeats its parents, so short replies could add up to much more.
const MAX_PATH_BYTES: usize = 4 << 20;
pub(crate) const CALLS_AT_ONCE: usize = 100;

pub(crate) fn uid(stat: &Stat) -> String {
    stat.czxid.to_string()
}

pub(crate) fn if_present<T>(reply: Result<T, ZkError>) -> Result<Option<T>, Error> {
    match reply {
        Err(ZkError::NoNode) => Ok(None),
        reply => Ok(Some(reply?)),
    }
}

pub(crate) async fn children(client: &Client, path: &str) -> Result<Option<(Vec<String>, Stat)>, Error> {
    if_present(client.get_children(path).await)
}

/// Fails if another node has taken the place of the one that was read.
pub(crate) async fn confirm(client: &Client, path: &str, expected_uid: &str) -> Result<Option<Stat>, Error> {
    match client.check_stat(path).await? {
        Some(stat) if uid(&stat) != expected_uid => Err(Error::Changed),
        stat => Ok(stat),
    }
}

pub(crate) async fn delete(client: &Client, root: &str, uid: &str) -> Result<(), Error> {
    for nodes in list(client, root).await?.rchunks(TRANSACTION_NODES) {
        if confirm(client, root, uid).await?.is_none() {
            break;
        }
        let mut transaction = client.new_multi_writer();
        for (path, version) in nodes.iter().rev() {
            transaction.add_delete(path, Some(*version))?;
        }
        transaction.commit().await.map_err(ZkError::from)?;
    }
    Ok(())
}

/// Paths and versions, parents first.
async fn list(client: &Client, root: &str) -> Result<Vec<(String, i32)>, Error> {
    let (mut nodes, mut unread) = (Vec::new(), vec![root.to_owned()]);
    let mut path_bytes = 0;
    while !unread.is_empty() {
        let paths = unread.split_off(unread.len().saturating_sub(CALLS_AT_ONCE));
        let replies = try_join_all(paths.iter().map(|path| children(client, path))).await?;
        for (path, reply) in paths.into_iter().zip(replies) {
            let Some((names, stat)) = reply else { continue };
            path_bytes += names.iter().map(|name| path.len() + name.len()).sum::<usize>();
            if nodes.len() + unread.len() + names.len() >= MAX_NODES || path_bytes > MAX_PATH_BYTES {
                return Err(Error::TooLarge);
            }
            unread.extend(names.iter().map(|name| format!("{path}/{name}")));
            nodes.push((path, stat.version));
        }
    }
    Ok(nodes)
}

pub(crate) async fn delete_if_empty(client: &Client, paths: Vec<&str>) -> Result<(), Error> {
    for path in paths {
        match client.delete(path, None).await {
            // The right to delete a node is its parent's to give, and the root may be another's.
            Ok(()) | Err(ZkError::NoNode | ZkError::NotEmpty | ZkError::NoAuth) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
