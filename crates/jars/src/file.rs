//! Jars in the operator's own file system.

use futures_util::{StreamExt, TryStreamExt};
use tokio::fs::{self, File};
use tokio_util::io::ReaderStream;
use url::Url;

use crate::download::{Download, FetchError};

const CHUNK_BYTES: usize = 64 << 10;

/// Only a file that is called `*.jar` once links are followed, so that a tenant cannot have the
/// operator's credentials uploaded to its cluster.
pub(crate) async fn open(url: &Url) -> Result<Download, FetchError> {
    let no_jar = || FetchError::Failed("the operator has no file `*.jar` at that path".into());
    let path = fs::canonicalize(url.to_file_path().map_err(|()| no_jar())?).await.map_err(|_| no_jar())?;
    let metadata = fs::metadata(&path).await.map_err(|_| no_jar())?;
    if path.extension().is_none_or(|extension| extension != "jar") || !metadata.is_file() {
        return Err(no_jar());
    }
    let file = File::open(path).await.map_err(|error| FetchError::of(&error))?;
    let chunks = ReaderStream::with_capacity(file, CHUNK_BYTES).map_err(|error| FetchError::of(&error));
    Ok(Download { announced_size: Some(metadata.len()), chunks: chunks.boxed() })
}
