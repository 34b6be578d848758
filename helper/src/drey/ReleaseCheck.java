package drey;

import java.io.IOException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.dispatcher.DispatcherGateway;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.util.InstantiationUtil;

/** What the held JobManager can find out about the new release while the old job runs. */
final class ReleaseCheck {
    private static final int MOST_OBJECTIONS = 3;

    private final Configuration configuration;
    private final Gate gate;

    ReleaseCheck(Configuration configuration, Gate gate) {
        this.configuration = configuration;
        this.gate = gate;
    }

    /** Completes with the failure of {@code main}, which Flink shows as a failed job. Fails while there is no job. */
    CompletableFuture<String> failureOfMain(DispatcherGateway dispatcher) throws ReflectiveOperationException {
        Method request = Reflection.method(DispatcherGateway.class, "requestJobResult", 2);
        // Flink 1 has a class of its own for a timeout.
        Class<?> type = request.getParameterTypes()[1];
        Object timeout = type == Duration.class
                ? Duration.ofSeconds(10)
                : type.getMethod("seconds", long.class).invoke(null, 10L);
        JobID job = JobID.fromHexString(configuration.toMap().get("$internal.pipeline.job-id"));
        return ((CompletableFuture<?>) request.invoke(dispatcher, job, timeout)).thenApply(result -> {
            Throwable failure = ((JobResult) result)
                    .getSerializedThrowable()
                    .orElseThrow(() -> new CompletionException(new IllegalStateException("The job has no failure")));
            while (failure.getCause() != null) {
                failure = failure.getCause();
            }
            // The message of a SerializedThrowable begins with the name of its class.
            return "Its `main` has failed: " + failure.getMessage();
        });
    }

    /** Why the job could not restore the old job's state, if that can be told. */
    Optional<String> objectionToState(Object plan) throws Exception {
        Optional<CheckpointMetadata> snapshot = Snapshots.newest(gate.get(Gate.CHECKPOINTS), gate.get(Gate.SNAPSHOT));
        if (!snapshot.isPresent() || !RestorePath.PLACEHOLDER.equals(RestorePath.settingsOf(plan).getRestorePath())) {
            return Optional.empty();
        }
        boolean allowsNonRestoredState = RestorePath.settingsOf(plan).allowNonRestoredState();
        Map<String, String> overrides = configuration.get(PipelineOptions.PARALLELISM_OVERRIDES);
        List<String> objections = new StateCheck(jobGraphOf(plan), overrides, allowsNonRestoredState)
                .objections(snapshot.get().getOperatorStates());
        return objections.stream().limit(MOST_OBJECTIONS).reduce((first, second) -> first + " " + second);
    }

    /** Flink 2 submits a StreamGraph. Translating one changes it, so this translates a copy. */
    private static JobGraph jobGraphOf(Object plan) throws Exception {
        if (plan instanceof JobGraph) {
            return (JobGraph) plan;
        }
        ClassLoader userCode = classLoaderOfMain();
        Object copy = copyOf(plan);
        Executor sameThread = Runnable::run;
        Thread.currentThread().setContextClassLoader(userCode);
        try {
            Reflection.call(copy, "deserializeUserDefinedInstances", userCode, sameThread);
            return (JobGraph) Reflection.call(copy, "getJobGraph", userCode);
        } finally {
            Thread.currentThread().setContextClassLoader(ReleaseCheck.class.getClassLoader());
        }
    }

    static Object copyOf(Object plan) throws IOException, ClassNotFoundException {
        return InstantiationUtil.deserializeObject(
                InstantiationUtil.serializeObject(plan), ReleaseCheck.class.getClassLoader());
    }

    /** The thread of {@code main} waits for the job to initialize, and so is still there. */
    private static ClassLoader classLoaderOfMain() {
        return Thread.getAllStackTraces().entrySet().stream()
                .filter(thread -> Arrays.stream(thread.getValue())
                        .map(StackTraceElement::getClassName)
                        .anyMatch("org.apache.flink.client.program.PackagedProgram"::equals))
                .map(thread -> thread.getKey().getContextClassLoader())
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("No thread runs the job's main method"));
    }
}
