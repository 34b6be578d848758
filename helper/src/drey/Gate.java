package drey;

import java.lang.reflect.Method;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.kubernetes.kubeclient.FlinkKubeClient;
import org.apache.flink.kubernetes.kubeclient.FlinkKubeClientFactory;
import org.apache.flink.kubernetes.kubeclient.KubernetesConfigMapSharedWatcher;
import org.apache.flink.kubernetes.kubeclient.resources.KubernetesConfigMap;

/**
 * The ConfigMap through which Drey and the held pods talk. Its keys are described in Drey, in {@code
 * crates/flink/src/cluster/warm/gate.rs}. A reader keeps the first value that it sees of each key.
 */
final class Gate {
    static final String TASK_MANAGERS = "taskManagers";
    static final String CHECKPOINTS = "checkpoints";
    static final String SNAPSHOT = "snapshot";
    static final String ADDRESS = "address";
    static final String READY = "ready";
    static final String REFUSAL = "refusal";
    static final String OPEN = "open";
    static final String LEAD = "lead";
    static final String LEADING = "leading";

    private static final String LABEL = "drey.flink.apache.org/gate";

    final String name = System.getenv("DREY_GATE");
    private final Map<String, CompletableFuture<String>> values = new ConcurrentHashMap<>();
    private final FlinkKubeClient client;

    Gate(Configuration configuration) throws Exception {
        client = FlinkKubeClientFactory.getInstance().fromConfiguration(configuration, "drey");
        take(client.getConfigMap(name).orElseThrow(() -> new IllegalStateException("There is no ConfigMap " + name)));
        if (has(LEADING)) {
            client.close();
        } else {
            watch();
        }
    }

    boolean has(String key) {
        return value(key).isDone();
    }

    Optional<String> get(String key) {
        return Optional.ofNullable(value(key).getNow(null));
    }

    String await(String key) {
        return value(key).join();
    }

    CompletableFuture<String> value(String key) {
        return values.computeIfAbsent(key, unused -> new CompletableFuture<>());
    }

    /** Sets keys, or removes those whose value is null. It tries until the API server takes the change. */
    void post(Map<String, String> entries) throws InterruptedException {
        while (true) {
            try {
                client.checkAndUpdateConfigMap(name, configMap -> {
                            entries.forEach((key, value) -> configMap.getData().compute(key, (same, old) -> value));
                            return Optional.of(configMap);
                        })
                        .join();
                return;
            } catch (RuntimeException failure) {
                Container.LOG.warn("Cannot write {} into the ConfigMap {}", entries.keySet(), name, failure);
                Thread.sleep(1000);
            }
        }
    }

    void post(String key, String value) throws InterruptedException {
        post(Collections.singletonMap(key, value));
    }

    /** Flink's first request after the opening is answered with 404, and the client is slow to read its first one. */
    void rehearseMissingConfigMap() {
        client.getConfigMap(name + "-rehearsal");
    }

    private void take(KubernetesConfigMap configMap) {
        configMap.getData().forEach((key, value) -> value(key).complete(value));
    }

    @SuppressWarnings("unchecked")
    private void watch() throws ReflectiveOperationException {
        // Flink 1.18 selects the ConfigMap by its labels, and later releases by its name.
        Method create = Reflection.method(FlinkKubeClient.class, "createConfigMapSharedWatcher", 1);
        Object selector = create.getParameterTypes()[0] == String.class ? name : Collections.singletonMap(LABEL, name);
        KubernetesConfigMapSharedWatcher watcher = (KubernetesConfigMapSharedWatcher) create.invoke(client, selector);
        FlinkKubeClient.WatchCallbackHandler<KubernetesConfigMap> handler =
                Reflection.proxy(FlinkKubeClient.WatchCallbackHandler.class, (method, arguments) -> {
                    if (arguments[0] instanceof List) {
                        ((List<KubernetesConfigMap>) arguments[0]).forEach(this::take);
                    }
                    return null;
                });
        Executor sameThread = Runnable::run;
        watcher.watch(name, handler, sameThread);
        Container.inBackground(() -> {
            await(LEADING);
            watcher.close();
        });
    }
}
