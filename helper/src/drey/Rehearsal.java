package drey;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ExecutionException;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.FileUtils;

/**
 * Runs, stops and restores a tiny job inside this JVM, so that the real job finds Flink's classes loaded.
 * It gets none of the user's configuration, so it has no metric reporter, and writes only to a temporary directory.
 */
final class Rehearsal {
    private static final long POLL_MILLIS = 50;
    private static final int MOST_POLLS = 1200;

    private static volatile boolean hasRecord;

    private Rehearsal() {}

    static void run() {
        Container.LOG.info("Rehearsing with a tiny local job. The log lines until its end are not about the real job");
        try {
            Path directory = Files.createTempDirectory("drey-rehearsal");
            try {
                runAndStop(directory, runAndStop(directory, null));
            } finally {
                FileUtils.deleteDirectoryQuietly(directory.toFile());
            }
        } catch (Exception | LinkageError failure) {
            Container.LOG.warn("The rehearsal has failed, so the real job will start more slowly", failure);
        }
        System.gc();
        Container.LOG.info("The rehearsal has ended");
    }

    /** Returns the path of the job's savepoint. */
    private static String runAndStop(Path directory, String savepoint) throws Exception {
        String uri = directory.toUri().toString();
        StreamExecutionEnvironment environment =
                StreamExecutionEnvironment.createLocalEnvironment(1, configuration(uri, savepoint));
        environment
                .fromSequence(0, Long.MAX_VALUE - 1)
                .map(Rehearsal::slowly, Types.LONG)
                .keyBy(number -> number % 2, Types.LONG)
                .reduce((earlier, later) -> later)
                .filter(Rehearsal::noteAndDrop)
                .print();
        hasRecord = false;
        JobClient job = environment.executeAsync("drey-rehearsal");
        for (int poll = 0; poll < MOST_POLLS; poll++) {
            Thread.sleep(POLL_MILLIS);
            try {
                if (hasRecord) {
                    return job.stopWithSavepoint(false, uri, SavepointFormatType.CANONICAL).get();
                }
            } catch (ExecutionException notAllTasksRunYet) {
                Container.LOG.debug("The rehearsal's savepoint has failed", notAllTasksRunYet);
            }
        }
        job.cancel();
        throw new IllegalStateException("The rehearsal's job does not run");
    }

    private static Configuration configuration(String directory, String savepoint) {
        Configuration configuration = new Configuration();
        for (String size : new String[] {"network.min", "network.max", "managed.size"}) {
            configuration.setString("taskmanager.memory." + size, "4 mb");
        }
        for (String host : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            configuration.setString(host, "localhost");
        }
        configuration.setString("rest.bind-port", "0");
        configuration.setString("state.checkpoints.dir", directory);
        configuration.setString("execution.checkpointing.interval", "1 h");
        configuration.setString("restart-strategy.type", "none");
        if (savepoint != null) {
            configuration.setString("execution.savepoint.path", savepoint);
        }
        return configuration;
    }

    private static Long slowly(Long number) throws InterruptedException {
        Thread.sleep(1);
        return number;
    }

    private static boolean noteAndDrop(Long number) {
        hasRecord = true;
        return false;
    }
}
