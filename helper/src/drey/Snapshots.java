package drey;

import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.apache.flink.core.fs.EntropyInjector;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.util.ExceptionUtils;

/** Lists and reads the metadata of checkpoints and savepoints. */
final class Snapshots {
    static final String METADATA = "_metadata";
    /** A job that runs may delete a checkpoint between its listing and its reading. */
    private static final int READ_ATTEMPTS = 5;

    private Snapshots() {}

    /** The newest checkpoint in a job's directory or, if there is none, the snapshot at that path. */
    static Optional<CheckpointMetadata> newest(Optional<String> checkpoints, Optional<String> snapshot)
            throws IOException {
        IOException failure = null;
        for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
            try {
                Optional<Path> file = newestMetadataFile(checkpoints, snapshot);
                return file.isPresent() ? Optional.of(load(file.get())) : Optional.empty();
            } catch (IOException unread) {
                failure = ExceptionUtils.firstOrSuppressed(unread, failure);
            }
        }
        throw failure;
    }

    private static Optional<Path> newestMetadataFile(Optional<String> checkpoints, Optional<String> snapshot)
            throws IOException {
        if (checkpoints.isPresent()) {
            List<FileStatus> files = metadataFiles(directory(checkpoints.get()), "chk-");
            if (!files.isEmpty()) {
                return Optional.of(files.get(0).getPath());
            }
        }
        return snapshot.map(Path::new).map(path -> path.getName().equals(METADATA) ? path : new Path(path, METADATA));
    }

    /** Flink writes metadata files without the entropy that it adds to the paths of data files. */
    static Path directory(String uri) throws IOException {
        Path path = new Path(uri);
        return EntropyInjector.removeEntropyMarkerIfPresent(path.getFileSystem(), path);
    }

    /** A directory that does not exist has none. */
    static FileStatus[] entries(Path directory) throws IOException {
        FileSystem fileSystem = directory.getFileSystem();
        FileStatus[] entries = fileSystem.exists(directory) ? fileSystem.listStatus(directory) : new FileStatus[0];
        if (entries == null) {
            throw new IOException("Cannot list " + directory);
        }
        return entries;
    }

    /** Of the complete snapshots in {@code parent} whose names have that prefix, newest first. */
    static List<FileStatus> metadataFiles(Path parent, String prefix) throws IOException {
        FileSystem fileSystem = parent.getFileSystem();
        List<FileStatus> files = new ArrayList<>();
        for (FileStatus child : entries(parent)) {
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

    static CheckpointMetadata load(Path path) throws IOException {
        try (DataInputStream input = new DataInputStream(path.getFileSystem().open(path))) {
            return Checkpoints.loadCheckpointMetadata(
                    input, Snapshots.class.getClassLoader(), path.getParent().toString());
        } catch (IOException failure) {
            throw new IOException("Cannot read " + path + ": " + failure, failure);
        }
    }
}
