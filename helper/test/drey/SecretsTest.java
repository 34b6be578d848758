package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SecretsTest {
    @TempDir
    Path root;

    private Secrets secrets;

    @BeforeEach
    void mount() throws IOException {
        Path secret = Files.createDirectories(root.resolve("secrets/db"));
        Files.writeString(secret.resolve("plain"), "a$1\\${secret:db/hash}");
        Files.writeString(secret.resolve("hash"), "x#\n");
        Files.write(secret.resolve("binary"), new byte[] {-1});
        secrets = new Secrets(secret.getParent());
    }

    private List<String> filled(String file, String text) throws IOException {
        Path source = Files.createTempDirectory(root, "source");
        Path target = Files.createTempDirectory(root, "target");
        Files.writeString(source.resolve(file), text);
        ConfigFiller.copy(source, target, secrets);
        return Files.readAllLines(target.resolve(file));
    }

    @Test
    void aValueIsFilledInOnceAndTwoDollarsAreOne() {
        assertEquals("a$1\\${secret:db/hash}", secrets.fill("${secret:db/plain}"));
        assertEquals("${secret:db/hash} $x#\n", secrets.fill("$${secret:db/hash} $$${secret:db/hash}"));
        assertEquals("$$ ${secret:ns/db:key}", secrets.fill("$$ ${secret:ns/db:key}"));
    }

    @Test
    void aMissingOrBinaryValueIsNamed() {
        for (String key : List.of("absent", "binary")) {
            assertTrue(assertThrows(Refusal.class, () -> secrets.read("db/" + key)).getMessage().contains(key));
        }
    }

    @Test
    void theOlderFormatRefusesWhatItWouldCutOff() throws IOException {
        assertEquals(List.of("a: a$1\\${secret:db/hash}"), filled("flink-conf.yaml", "a: ${secret:db/plain}"));
        assertThrows(Refusal.class, () -> filled("flink-conf.yaml", "a: ${secret:db/hash}"));
    }

    @Test
    void yamlGetsEscapesAndTheArgumentsKeepTheirReferences() throws IOException {
        String arguments = "\"$internal.application.program-args\": \"${secret:db/hash}\"";
        assertEquals(
                List.of("\"a\": \"\\U00000078\\U00000023\\U0000000a\"", arguments),
                filled("config.yaml", "\"a\": \"${secret:db/hash}\"\n" + arguments));
    }

    @Test
    void onlyAFailureThatShowsAValueIsReplaced() {
        Throwable harmless = new IOException("no");
        assertSame(harmless, secrets.mask(harmless));
        Throwable masked = secrets.mask(new IllegalStateException("outer", new IOException("bad x#!")));
        assertEquals("java.io.IOException: bad ******!", masked.getCause().getMessage());
        harmless.addSuppressed(new IOException("bad X#"));
        assertEquals("java.io.IOException: bad ******", secrets.mask(harmless).getSuppressed()[0].getMessage());
    }

    @Test
    void aValueInTheNameOfAClassLeavesItsFailureAlone() throws IOException {
        Files.writeString(root.resolve("user"), "java");
        Throwable failure = new IOException("no");
        assertSame(failure, new Secrets(root).mask(failure));
    }
}
