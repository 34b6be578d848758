package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SnapshotsTest {
    @TempDir
    private Path storage;

    private Path write(String snapshot, long second) throws IOException {
        Path metadata = Files.createDirectory(storage.resolve(snapshot)).resolve(Snapshots.METADATA);
        return Files.setLastModifiedTime(Files.writeString(metadata, "damaged"), FileTime.fromMillis(second * 1000));
    }

    private static List<String> checkpointsIn(Path directory) throws IOException {
        return Snapshots.metadataFiles(Snapshots.directory(directory.toUri().toString()), "chk-").stream()
                .map(file -> file.getPath().getParent().getName())
                .collect(Collectors.toList());
    }

    @Test
    void theNewestIsFoundByItsTimeAndThenByItsNumber() throws IOException {
        write("chk-50", 1);
        write("chk-8", 2);
        write("chk-9", 2);
        write("chk-10", 2);
        assertEquals(List.of("chk-10", "chk-9", "chk-8", "chk-50"), checkpointsIn(storage));
    }

    @Test
    void whatIsIncompleteOrNoCheckpointIsPassedOver() throws IOException {
        Files.createDirectory(storage.resolve("chk-2"));
        write("savepoint-1", 1);
        assertEquals(List.of(), checkpointsIn(storage));
        assertEquals(List.of(), checkpointsIn(storage.resolve("missing")));
    }

    @Test
    void aFileThatCannotBeReadIsNamed() throws IOException {
        String file = write("chk-1", 1).toString();
        var path = new org.apache.flink.core.fs.Path(file);
        IOException failure = assertThrows(IOException.class, () -> Snapshots.load(path));
        assertTrue(failure.getMessage().startsWith("Cannot read " + file), failure.getMessage());
    }
}
