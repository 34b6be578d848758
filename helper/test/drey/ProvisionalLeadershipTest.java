package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.flink.runtime.leaderelection.LeaderElectionDriver;
import org.apache.flink.runtime.leaderelection.LeaderElectionDriver.Listener;
import org.apache.flink.runtime.leaderelection.LeaderInformation;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ProvisionalLeadershipTest {
    private final UUID session = UUID.randomUUID();
    private final LeaderInformation address = LeaderInformation.known(session, "held");
    /** The calls that Flink's election service has had, and those that the real driver has had. */
    private final List<String> heard = new ArrayList<>();
    private final List<String> written = new ArrayList<>();
    private Listener ofReal;
    private boolean hasLease;
    private final ProvisionalLeadership leadership = new ProvisionalLeadership(this::realDriver, session);

    /** It gets the lease at once, under a session of its own. */
    private LeaderElectionDriver realDriver(Listener listener) {
        ofReal = listener;
        hasLease = true;
        listener.onLeaderInformationChange("dispatcher", LeaderInformation.empty());
        listener.onGrantLeadership(UUID.randomUUID());
        return Reflection.proxy(LeaderElectionDriver.class, (method, arguments) ->
                method.getName().equals("hasLeadership") ? hasLease : written.add(call(method, arguments)));
    }

    private static String call(Method method, Object[] arguments) {
        return method.getName() + (arguments == null ? "" : " " + arguments[0]);
    }

    @BeforeEach
    void startTheElection() throws Exception {
        leadership.create(Reflection.proxy(Listener.class, (method, arguments) -> heard.add(call(method, arguments))));
    }

    @Test
    void itLeadsWithoutTouchingTheLease() throws Exception {
        leadership.publishLeaderInformation("dispatcher", address);
        assertTrue(leadership.hasLeadership());
        leadership.close();
        assertEquals(List.of("onGrantLeadership " + session), heard);
        assertFalse(hasLease);
    }

    @Test
    void takingTheLeaseKeepsTheSessionAndPublishesWhatIsLeft() throws Exception {
        leadership.publishLeaderInformation("dispatcher", address);
        leadership.publishLeaderInformation("resourcemanager", address);
        leadership.deleteLeaderInformation("resourcemanager");
        leadership.takeLease();
        assertEquals(List.of("onGrantLeadership " + session), heard);
        assertEquals(List.of("publishLeaderInformation dispatcher"), written);
    }

    @Test
    void afterwardsTheLeaseDecides() throws Exception {
        leadership.takeLease();
        hasLease = false;
        ofReal.onRevokeLeadership();
        assertFalse(leadership.hasLeadership());
        UUID next = UUID.randomUUID();
        ofReal.onGrantLeadership(next);
        assertEquals(List.of("onGrantLeadership " + session, "onRevokeLeadership", "onGrantLeadership " + next), heard);
    }
}
