package drey;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.core.fs.EntropyInjector;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.security.SecurityConfiguration;
import org.apache.flink.runtime.security.SecurityUtils;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.JsonNodeFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.util.ExceptionUtils;

/**
 * Reports the newest checkpoint and the newest stop savepoint that a job has left in its storage.
 * It only reads, with the file systems and the credentials of a JobManager.
 *
 * <p>The arguments are the file to report to, the job's checkpoint directory, the start of its
 * savepoints' names, and the savepoint directory if there is one. The report is the JSON of {@code
 * SearchReport} in Drey, or the cause of a failure.
 */
public final class StateSearch {
    private static final String METADATA = "_metadata";

    private StateSearch() {}

    public static void main(String[] arguments) throws IOException {
        String report;
        int exitCode = 0;
        try {
            Configuration configuration = GlobalConfiguration.loadConfiguration();
            FileSystem.initialize(configuration, PluginUtils.createPluginManagerFromRootFolder(configuration));
            SecurityUtils.install(new SecurityConfiguration(configuration));
            report = SecurityUtils.getInstalledContext().runSecured(() -> search(arguments)).toString();
        } catch (Throwable failure) {
            System.err.println(ExceptionUtils.stringifyException(failure));
            report = failure.toString();
            exitCode = 1;
        }
        Files.write(Paths.get(arguments[0]), report.getBytes(StandardCharsets.UTF_8));
        // A file system's threads would keep the process alive.
        System.exit(exitCode);
    }

    private static ObjectNode search(String[] arguments) throws IOException {
        ObjectNode report = JsonNodeFactory.instance.objectNode();
        Path checkpoints = directory(arguments[1]);
        report.put("hasDirectory", checkpoints.getFileSystem().exists(checkpoints));
        Optional<FileStatus> checkpoint = metadataFiles(checkpoints, "chk-").stream().findFirst();
        if (checkpoint.isPresent()) {
            report.set("checkpoint", describe(checkpoint.get(), load(checkpoint.get())));
        }
        if (arguments.length > 3) {
            for (FileStatus savepoint : metadataFiles(directory(arguments[3]), arguments[2])) {
                CheckpointMetadata metadata = load(savepoint);
                if (metadata.getCheckpointProperties().isSynchronous()) {
                    report.set("stopSavepoint", describe(savepoint, metadata));
                    break;
                }
            }
        }
        return report;
    }

    /** Flink writes metadata files without the entropy that it adds to the paths of data files. */
    private static Path directory(String uri) throws IOException {
        Path path = new Path(uri);
        return EntropyInjector.removeEntropyMarkerIfPresent(path.getFileSystem(), path);
    }

    /** Of the complete snapshots in {@code parent} whose names have that prefix, newest first. */
    private static List<FileStatus> metadataFiles(Path parent, String prefix) throws IOException {
        FileSystem fileSystem = parent.getFileSystem();
        List<FileStatus> files = new ArrayList<>();
        if (!fileSystem.exists(parent)) {
            return files;
        }
        FileStatus[] children = fileSystem.listStatus(parent);
        if (children == null) {
            throw new IOException("Cannot list " + parent);
        }
        for (FileStatus child : children) {
            Path metadata = new Path(child.getPath(), METADATA);
            if (child.getPath().getName().startsWith(prefix) && fileSystem.exists(metadata)) {
                files.add(fileSystem.getFileStatus(metadata));
            }
        }
        // A job that Flink reruns without HA counts its checkpoints from its start again, so the time comes first.
        // Object stores keep whole seconds, and within one of those chk-10 follows chk-9.
        files.sort(Comparator.comparingLong(FileStatus::getModificationTime)
                .thenComparingInt(file -> file.getPath().toString().length())
                .thenComparing(file -> file.getPath().toString())
                .reversed());
        return files;
    }

    private static CheckpointMetadata load(FileStatus file) throws IOException {
        Path path = file.getPath();
        try (DataInputStream input = new DataInputStream(path.getFileSystem().open(path))) {
            return Checkpoints.loadCheckpointMetadata(
                    input, StateSearch.class.getClassLoader(), path.getParent().toString());
        } catch (IOException failure) {
            throw new IOException("Cannot read " + path + ": " + failure, failure);
        }
    }

    private static ObjectNode describe(FileStatus file, CheckpointMetadata metadata) {
        return JsonNodeFactory.instance
                .objectNode()
                .put("path", file.getPath().getParent().toString())
                .put("id", metadata.getCheckpointId())
                .put("writtenAt", file.getModificationTime());
    }
}
