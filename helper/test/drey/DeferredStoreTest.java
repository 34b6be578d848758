package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.runtime.blob.BlobKey;
import org.apache.flink.runtime.blob.BlobStore;
import org.apache.flink.runtime.blob.FileSystemBlobStore;
import org.apache.flink.runtime.blob.PermanentBlobKey;
import org.apache.flink.runtime.highavailability.JobResultEntry;
import org.apache.flink.runtime.highavailability.JobResultStore;
import org.apache.flink.runtime.highavailability.nonha.embedded.EmbeddedJobResultStore;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DeferredStoreTest {
    private final JobID job = new JobID();

    private static JobResultEntry resultOf(JobID job) {
        return new JobResultEntry(new JobResult.Builder().jobId(job).netRuntime(1).build());
    }

    @Test
    void itLooksEmptyUntilItIsConnected() throws Exception {
        JobResultStore real = new EmbeddedJobResultStore();
        real.createDirtyResult(resultOf(job));
        DeferredStore deferred = new DeferredStore(() -> real);
        JobResultStore store = Reflection.proxy(JobResultStore.class, deferred);

        assertEquals(Set.of(), store.getDirtyResults());
        assertFalse(store.hasJobResultEntry(job));
        deferred.connect();
        assertTrue(store.hasJobResultEntry(job));
    }

    @Test
    void writesReachTheStoreInOrderOnceItIsConnected() throws Exception {
        JobResultStore real = new EmbeddedJobResultStore();
        DeferredStore deferred = new DeferredStore(() -> real);
        JobResultStore store = Reflection.proxy(JobResultStore.class, deferred);
        store.createDirtyResult(resultOf(job));
        store.markResultAsClean(job);

        assertFalse(real.hasJobResultEntry(job));
        deferred.connect();
        assertTrue(real.hasCleanJobResultEntry(job));
    }

    @Test
    void aBlobOutlivesItsTemporaryFile(@TempDir Path local, @TempDir Path storage) throws Exception {
        DeferredStore deferred =
                new DeferredStore(() -> new FileSystemBlobStore(FileSystem.getLocalFileSystem(), storage.toString()));
        BlobStore store = Reflection.proxy(BlobStore.class, deferred);
        BlobKey key = new PermanentBlobKey();
        Path upload = Files.writeString(local.resolve("upload"), "jar");
        assertTrue(store.put(upload.toFile(), job, key));
        Files.delete(upload);

        assertEquals(0, entriesOf(storage));
        deferred.connect();
        assertEquals(0, entriesOf(local));
        assertEquals("jar", Files.readString(storage.resolve("blob/job_" + job + "/blob_" + key)));
    }

    private static long entriesOf(Path directory) throws Exception {
        try (Stream<Path> entries = Files.list(directory)) {
            return entries.count();
        }
    }
}
