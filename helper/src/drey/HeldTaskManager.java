package drey;

import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.highavailability.HighAvailabilityServices;

/** A TaskManager that registers with the held JobManager, and never with the old one. */
public final class HeldTaskManager extends HeldProcess {
    /** A JobManager that has been told to lead, and has not said so after this long, may have died. */
    private static final long PATIENCE_MILLIS = 30_000;

    /** Flink calls this. */
    public HeldTaskManager() {}

    @Override
    HighAvailabilityServices services() {
        if (gate.has(Gate.LEADING)) {
            return real;
        }
        if (!gate.has(Gate.OPEN)) {
            Rehearsal.run();
        }
        String address = gate.await(Gate.ADDRESS);
        CompletableFuture<String> leading = gate.value(Gate.LEADING);
        Container.inBackground(() -> {
            gate.await(Gate.LEAD);
            Thread.sleep(PATIENCE_MILLIS);
            leading.complete("");
        });
        return Reflection.proxy(
                HighAvailabilityServices.class,
                (method, arguments) ->
                        withProvisionalLeader(method.getName(), method.invoke(real, arguments), address, leading));
    }
}
