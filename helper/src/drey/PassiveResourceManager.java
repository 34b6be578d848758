package drey;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.leaderelection.LeaderContender;
import org.apache.flink.runtime.leaderelection.LeaderElection;
import org.apache.flink.runtime.resourcemanager.ResourceManager;
import org.apache.flink.runtime.resourcemanager.ResourceManagerGateway;
import org.apache.flink.runtime.resourcemanager.ResourceManagerServiceImpl;
import org.apache.flink.runtime.resourcemanager.StandaloneResourceManagerFactory;
import org.apache.flink.runtime.resourcemanager.WorkerResourceSpec;
import org.apache.flink.runtime.resourcemanager.active.ActiveResourceManager;
import org.apache.flink.runtime.rpc.RpcService;

/**
 * The ResourceManager's election. It first runs Flink's standalone ResourceManager, which takes the held
 * TaskManagers and touches no pod: the native one would take the old cluster's pods for its own. A job
 * keeps running when its ResourceManager is replaced.
 */
final class PassiveResourceManager implements Reflection.Handler {
    private final Field factory = Reflection.field(ResourceManagerServiceImpl.class, "resourceManagerFactory");
    private final Field leader = Reflection.field(ResourceManagerServiceImpl.class, "leaderResourceManager");
    private final WorkerAccounts accounts;
    private final LeaderElection real;
    private final UUID session;
    private final CompletableFuture<ResourceManager<?>> passive = new CompletableFuture<>();
    private final CompletableFuture<Object> successor = new CompletableFuture<>();
    private volatile LeaderContender service;
    private volatile Object realFactory;
    private volatile boolean isPassive = true;

    PassiveResourceManager(LeaderElection real, UUID session, int slotsPerTaskManager)
            throws ReflectiveOperationException {
        this.accounts = new WorkerAccounts(slotsPerTaskManager);
        this.real = real;
        this.session = session;
    }

    @Override
    public Object handle(Method method, Object[] arguments) throws Exception {
        String name = method.getName();
        if (!isPassive || name.equals("close")) {
            Object result = method.invoke(real, arguments);
            if (name.startsWith("confirmLeadership")) {
                successor.complete(leader.get(service));
            }
            return result;
        }
        Object answer = null;
        if (name.equals("startLeaderElection")) {
            service = (LeaderContender) arguments[0];
            realFactory = factory.get(service);
            factory.set(service, StandaloneResourceManagerFactory.getInstance());
            service.grantLeadership(session);
        } else if (name.startsWith("confirmLeadership")) {
            passive.complete((ResourceManager<?>) leader.get(service));
        } else {
            answer = true;
        }
        return method.getReturnType() == CompletableFuture.class ? CompletableFuture.completedFuture(answer) : answer;
    }

    RpcService awaitStart() {
        return passive.join().getRpcService();
    }

    int registeredTaskManagers() {
        return passive.join()
                .getSelfGateway(ResourceManagerGateway.class)
                .getNumberOfRegisteredTaskManagers()
                .join();
    }

    /** Returns once the ResourceManager that the configuration asks for leads. */
    void replace() throws Exception {
        Map<ResourceID, WorkerResourceSpec> sizes = accounts.sizesIn(passive.join());
        factory.set(service, realFactory);
        isPassive = false;
        service.revokeLeadership();
        real.startLeaderElection(service);
        if (successor.join() instanceof ActiveResourceManager) {
            accounts.enter(sizes, (ActiveResourceManager<?>) successor.join());
        }
    }
}
