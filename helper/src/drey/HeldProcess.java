package drey;

import java.nio.charset.StandardCharsets;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.configuration.HighAvailabilityOptions;
import org.apache.flink.configuration.SecurityOptions;
import org.apache.flink.runtime.highavailability.HighAvailabilityServices;
import org.apache.flink.runtime.highavailability.HighAvailabilityServicesFactory;
import org.apache.flink.runtime.highavailability.HighAvailabilityServicesUtils;
import org.apache.flink.runtime.jobmanager.HighAvailabilityMode;
import org.apache.flink.runtime.leaderretrieval.LeaderRetrievalService;
import org.apache.flink.runtime.rpc.AddressResolution;
import org.apache.flink.runtime.rpc.RpcSystemUtils;
import org.apache.flink.util.NetUtils;

/**
 * What the JobManager and the TaskManagers of a warm upgrade have in common. Flink creates a subclass
 * because {@code -Dhigh-availability.type} names it, and the subclass wraps the HA services that the
 * configuration file asks for.
 *
 * <p>The processes go through three phases. While they are <em>held</em>, they know only of each other,
 * and write to no storage. Once the gate is <em>open</em>, the job runs. Once the old cluster has
 * gone, the JobManager takes the <em>lead</em> in the real HA services, and every call is passed on.
 */
abstract class HeldProcess implements HighAvailabilityServicesFactory {
    Configuration configuration;
    Gate gate;
    HighAvailabilityServices real;
    boolean hasHa;
    /** The JobManager's leader session, before and after it has the real lease. */
    UUID session;

    @Override
    public final HighAvailabilityServices createHAServices(Configuration live, Executor executor) {
        try {
            configuration = live;
            // The TaskManagers that Flink starts later inherit this configuration, and have no helper.
            String type = GlobalConfiguration.loadConfiguration().get(HighAvailabilityOptions.HA_MODE);
            configuration.set(HighAvailabilityOptions.HA_MODE, type);
            gate = new Gate(configuration);
            hasHa = HighAvailabilityMode.isHighAvailabilityModeActivated(configuration);
            session = hasHa
                    ? UUID.nameUUIDFromBytes(gate.name.getBytes(StandardCharsets.UTF_8))
                    : HighAvailabilityServices.DEFAULT_LEADER_ID;
            RpcSystemUtils urls = Reflection.proxy(RpcSystemUtils.class, (method, arguments) ->
                    url(address((String) arguments[0], (Integer) arguments[1]), (String) arguments[2]));
            real = HighAvailabilityServicesUtils.createHighAvailabilityServices(
                    configuration, executor, AddressResolution.NO_ADDRESS_RESOLUTION, urls, Container::fail);
            return services();
        } catch (Exception | LinkageError failure) {
            throw Container.fail(failure);
        }
    }

    /** The services that Flink gets. */
    abstract HighAvailabilityServices services() throws Exception;

    static String address(String host, int port) {
        return NetUtils.unresolvedHostAndPortToNormalizedString(host, port);
    }

    String url(String address, String endpoint) {
        String protocol = SecurityOptions.isInternalSSLEnabled(configuration) ? "pekko.ssl.tcp" : "pekko.tcp";
        return protocol + "://flink@" + address + "/user/rpc/" + endpoint;
    }

    /** For the result of a method of the HA services. It names the JobManager at that address until {@code leading}. */
    Object withProvisionalLeader(String method, Object result, String address, CompletableFuture<?> leading) {
        String endpoint;
        switch (method) {
            case "getResourceManagerLeaderRetriever":
                endpoint = "resourcemanager_*";
                break;
            case "getDispatcherLeaderRetriever":
                endpoint = "dispatcher_*";
                break;
            case "getJobManagerLeaderRetriever":
                endpoint = "jobmanager_*";
                break;
            default:
                return result;
        }
        return new ProvisionalRetrieval((LeaderRetrievalService) result, url(address, endpoint), session, leading);
    }
}
