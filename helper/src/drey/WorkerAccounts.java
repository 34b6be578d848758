package drey;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.clusterframework.types.ResourceID;
import org.apache.flink.runtime.resourcemanager.ResourceManager;
import org.apache.flink.runtime.resourcemanager.WorkerResourceSpec;
import org.apache.flink.runtime.resourcemanager.active.ActiveResourceManager;
import org.apache.flink.runtime.resourcemanager.registration.WorkerRegistration;
import org.apache.flink.runtime.rpc.RpcEndpoint;
import org.apache.flink.util.function.SupplierWithException;

/**
 * Tells a native ResourceManager the size of the TaskManagers that it takes over. By itself it counts a slot
 * that is in use twice, takes such a TaskManager for one of another size, and starts one more of the usual size.
 */
final class WorkerAccounts {
    private final Field registrations = Reflection.field(ResourceManager.class, "taskExecutors");
    private final Field pods = Reflection.field(ActiveResourceManager.class, "workerNodeMap");
    private final Field sizes = Reflection.field(ActiveResourceManager.class, "workerResourceSpecs");
    private final Field counter = Reflection.field(ActiveResourceManager.class, "totalWorkerCounter");
    private final Method count = counter.getType().getDeclaredMethod("increaseAndGet", WorkerResourceSpec.class);
    private final Method runAsync = RpcEndpoint.class.getDeclaredMethod("runAsync", Runnable.class);
    private final int slots;

    WorkerAccounts(int slots) throws ReflectiveOperationException {
        this.slots = slots;
        count.setAccessible(true);
        runAsync.setAccessible(true);
    }

    Map<ResourceID, WorkerResourceSpec> sizesIn(ResourceManager<?> manager) throws ReflectiveOperationException {
        return inMainThread(manager, () -> {
            Map<ResourceID, WorkerResourceSpec> found = new HashMap<>();
            ((Map<?, ?>) registrations.get(manager)).forEach((id, worker) -> found.put(
                    (ResourceID) id,
                    WorkerResourceSpec.fromTotalResourceProfile(
                            ((WorkerRegistration<?>) worker).getTotalResourceProfile(), slots)));
            return found;
        });
    }

    /** Call this before the TaskManagers learn of the new ResourceManager. */
    @SuppressWarnings("unchecked")
    void enter(Map<ResourceID, WorkerResourceSpec> known, ActiveResourceManager<?> manager)
            throws ReflectiveOperationException {
        inMainThread(manager, () -> {
            Map<ResourceID, WorkerResourceSpec> entered = (Map<ResourceID, WorkerResourceSpec>) sizes.get(manager);
            for (Object pod : ((Map<?, ?>) pods.get(manager)).keySet()) {
                WorkerResourceSpec size = known.get(pod);
                if (size != null && entered.putIfAbsent((ResourceID) pod, size) == null) {
                    count.invoke(counter.get(manager), size);
                }
            }
            return null;
        });
    }

    private <T> T inMainThread(RpcEndpoint endpoint, SupplierWithException<T, ReflectiveOperationException> work)
            throws ReflectiveOperationException {
        CompletableFuture<T> result = new CompletableFuture<>();
        Runnable task = () -> {
            try {
                result.complete(work.get());
            } catch (ReflectiveOperationException | RuntimeException failure) {
                result.completeExceptionally(failure);
            }
        };
        runAsync.invoke(endpoint, task);
        return result.join();
    }
}
