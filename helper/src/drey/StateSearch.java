package drey;

import java.io.IOException;
import java.util.Optional;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.JsonNodeFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * Reports the newest checkpoint and the newest stop savepoint that a job has left in its storage.
 * It only reads, with the file systems and the credentials of a JobManager.
 *
 * <p>The arguments are the file to report to, the job's checkpoint directory, the start of its
 * savepoints' names, the directory of its cluster's result stores or an empty text, and the savepoint
 * directory if there is one. The report is the JSON of {@code SearchReport} in Drey, or the cause of
 * a failure.
 */
public final class StateSearch {
    private StateSearch() {}

    public static void main(String[] arguments) throws IOException {
        SidePod.report(arguments[0], configuration -> search(arguments));
    }

    private static ObjectNode search(String[] arguments) throws IOException {
        ObjectNode report = JsonNodeFactory.instance.objectNode();
        Path checkpoints = Snapshots.directory(arguments[1]);
        boolean hasDirectory = checkpoints.getFileSystem().exists(checkpoints);
        report.put("hasDirectory", hasDirectory);
        if (!hasDirectory && !arguments[3].isEmpty()) {
            report.put("lacksResult", lacksResult(new Path(arguments[3]), checkpoints.getName()));
        }
        Optional<FileStatus> checkpoint = Snapshots.metadataFiles(checkpoints, "chk-").stream().findFirst();
        if (checkpoint.isPresent()) {
            report.set("checkpoint", describe(checkpoint.get(), Snapshots.load(checkpoint.get().getPath())));
        }
        if (arguments.length > 4) {
            for (FileStatus savepoint : Snapshots.metadataFiles(Snapshots.directory(arguments[4]), arguments[2])) {
                CheckpointMetadata metadata = Snapshots.load(savepoint.getPath());
                if (metadata.getCheckpointProperties().isSynchronous()) {
                    report.set("stopSavepoint", describe(savepoint, metadata));
                    break;
                }
            }
        }
        return report;
    }

    /**
     * Each launch has a directory there. Flink names a result by its job's id, and a suffix. Only the
     * result of another job shows that this is the storage which the cluster has used.
     */
    static boolean lacksResult(Path stores, String job) throws IOException {
        boolean hasOthers = false;
        for (FileStatus store : Snapshots.entries(stores)) {
            for (FileStatus result : Snapshots.entries(store.getPath())) {
                if (result.getPath().getName().startsWith(job)) {
                    return false;
                }
                hasOthers = true;
            }
        }
        return hasOthers;
    }

    private static ObjectNode describe(FileStatus file, CheckpointMetadata metadata) {
        return JsonNodeFactory.instance
                .objectNode()
                .put("path", file.getPath().getParent().toString())
                .put("id", metadata.getCheckpointId())
                .put("writtenAt", file.getModificationTime());
    }
}
