package drey;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/** A fault in what the user has written. Its message is for that user, and holds no secret. */
final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Drey knows it as {@code REFUSED}. */
    private static final int EXIT_CODE = 65;

    Refusal(String message) {
        super(message);
    }

    /** Ends a container of Drey's own, and leaves the message in the status of its pod. */
    void endContainer() throws IOException {
        System.err.println(getMessage());
        Files.write(Paths.get("/dev/termination-log"), getMessage().getBytes(StandardCharsets.UTF_8));
        System.exit(EXIT_CODE);
    }
}
