package drey;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StateSearchTest {
    @TempDir
    private Path storage;

    private boolean lacksResult(String job) throws IOException {
        return StateSearch.lacksResult(new org.apache.flink.core.fs.Path(storage.resolve("stores").toUri()), job);
    }

    @Test
    void aResultCountsUnderAnyLaunchAndAlsoBeforeItsCleanUp() throws IOException {
        Files.createFile(Files.createDirectories(storage.resolve("stores/first")).resolve("aa.json"));
        Files.createFile(Files.createDirectories(storage.resolve("stores/second")).resolve("bb_DIRTY.json"));
        assertFalse(lacksResult("aa"));
        assertFalse(lacksResult("bb"));
        assertTrue(lacksResult("cc"));
    }

    @Test
    void aStorageWithNoResultAtAllMayBeTheWrongOne() throws IOException {
        assertFalse(lacksResult("aa"));
        Files.createDirectories(storage.resolve("stores/first"));
        assertFalse(lacksResult("aa"));
    }
}
