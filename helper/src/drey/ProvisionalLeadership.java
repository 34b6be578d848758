package drey;

import java.lang.reflect.Field;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.highavailability.AbstractHaServices;
import org.apache.flink.runtime.highavailability.HighAvailabilityServices;
import org.apache.flink.runtime.leaderelection.LeaderElectionDriver;
import org.apache.flink.runtime.leaderelection.LeaderElectionDriverFactory;
import org.apache.flink.runtime.leaderelection.LeaderInformation;

/**
 * Grants leadership in memory, and later carries the same session over to the real lease. A new session
 * would restart the job.
 */
@SuppressWarnings("try") // Flink's interface lets close() throw anything.
final class ProvisionalLeadership implements LeaderElectionDriverFactory, LeaderElectionDriver {
    private final LeaderElectionDriverFactory factory;
    private final UUID session;
    private final Map<String, LeaderInformation> unpublished = new LinkedHashMap<>();
    private volatile Listener service;
    private volatile LeaderElectionDriver real;

    ProvisionalLeadership(LeaderElectionDriverFactory factory, UUID session) {
        this.factory = factory;
        this.session = session;
    }

    /** Call this before the first election. */
    static ProvisionalLeadership install(HighAvailabilityServices services, UUID session)
            throws ReflectiveOperationException {
        Object elections = Reflection.field(AbstractHaServices.class, "leaderElectionService").get(services);
        Field factory = Reflection.field(elections.getClass(), "leaderElectionDriverFactory");
        ProvisionalLeadership leadership =
                new ProvisionalLeadership((LeaderElectionDriverFactory) factory.get(elections), session);
        factory.set(elections, leadership);
        return leadership;
    }

    @Override
    public LeaderElectionDriver create(Listener listener) throws Exception {
        if (real != null) {
            return factory.create(listener);
        }
        service = listener;
        listener.onGrantLeadership(session);
        return this;
    }

    /** Returns once this process has the lease, and has published its addresses. */
    void takeLease() throws Exception {
        CompletableFuture<Void> lease = new CompletableFuture<>();
        LeaderElectionDriver driver = factory.create(Reflection.proxy(Listener.class, (method, arguments) -> {
            boolean isFirstGrant = method.getName().equals("onGrantLeadership") && lease.complete(null);
            boolean isEarlyNews = method.getName().equals("onLeaderInformationChange") && real == null;
            return isFirstGrant || isEarlyNews ? null : method.invoke(service, arguments);
        }));
        lease.join();
        synchronized (this) {
            unpublished.forEach(driver::publishLeaderInformation);
            real = driver;
        }
    }

    @Override
    public boolean hasLeadership() {
        return real == null || real.hasLeadership();
    }

    @Override
    public synchronized void publishLeaderInformation(String component, LeaderInformation information) {
        if (real == null) {
            unpublished.put(component, information);
        } else {
            real.publishLeaderInformation(component, information);
        }
    }

    @Override
    public synchronized void deleteLeaderInformation(String component) {
        if (real == null) {
            unpublished.remove(component);
        } else {
            real.deleteLeaderInformation(component);
        }
    }

    @Override
    public void close() throws Exception {
        if (real != null) {
            real.close();
        }
    }
}
