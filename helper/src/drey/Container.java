package drey;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.function.ThrowingRunnable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The container that the helper runs in. */
final class Container {
    static final Logger LOG = LoggerFactory.getLogger("drey.WarmUpgrade");

    /** Tells Drey that the helper has failed, and not the user's release. Drey knows it as {@code HELPER_FAILED}. */
    private static final int HELPER_FAILED = 75;

    private Container() {}

    static void inBackground(ThrowingRunnable<Exception> work) {
        Thread thread = new Thread(
                () -> {
                    try {
                        work.run();
                    } catch (Throwable failure) {
                        fail(failure);
                    }
                },
                "drey-warm-upgrade");
        thread.setDaemon(true);
        thread.start();
    }

    /** Ends the process without Flink's shutdown hooks, which could clean up what the old cluster still uses. */
    static Error fail(Throwable failure) {
        LOG.error("Drey's helper has failed", failure);
        try {
            String cause = ExceptionUtils.stripExecutionException(failure).toString();
            Files.write(Paths.get("/dev/termination-log"), cause.getBytes(StandardCharsets.UTF_8));
        } catch (IOException unreported) {
            LOG.warn("The cause cannot be reported to Drey", unreported);
        }
        Runtime.getRuntime().halt(HELPER_FAILED);
        return new AssertionError("the process has ended");
    }
}
