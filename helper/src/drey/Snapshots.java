package drey;

import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.core.fs.EntropyInjector;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;

/** Lists and reads the metadata of checkpoints and savepoints. */
final class Snapshots {
    static final String METADATA = "_metadata";

    private Snapshots() {}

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
