package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.leaderretrieval.LeaderRetrievalListener;
import org.apache.flink.runtime.leaderretrieval.LeaderRetrievalService;
import org.junit.jupiter.api.Test;

class ProvisionalRetrievalTest {
    private final UUID session = UUID.randomUUID();
    private final CompletableFuture<Void> leading = new CompletableFuture<>();
    private final Real real = new Real();
    private final ProvisionalRetrieval retrieval = new ProvisionalRetrieval(real, "held", session, leading);
    private final List<Object> leaders = new CopyOnWriteArrayList<>();
    private final LeaderRetrievalListener listener =
            Reflection.proxy(LeaderRetrievalListener.class, (method, arguments) -> leaders.add(arguments[0]));

    @Test
    void aHeldProcessHearsOnlyOfTheHeldJobManager() throws Exception {
        retrieval.start(listener);
        retrieval.stop();
        assertEquals(List.of("held"), leaders);
        assertFalse(real.listener.isDone() || real.isStopped);
    }

    @Test
    void theLossOfALeaderIsPassedOnOnlyAfterThereWasOne() throws Exception {
        retrieval.start(listener);
        leading.complete(null);
        LeaderRetrievalListener ofReal = real.listener.get(1, TimeUnit.MINUTES);
        for (String address : new String[] {null, "held", null, "next"}) {
            ofReal.notifyLeaderAddress(address, session);
        }
        assertEquals(Arrays.asList("held", "held", null, "next"), leaders);
    }

    @Test
    void aRetrievalThatStartsLaterIsAnOrdinaryOne() throws Exception {
        leading.complete(null);
        retrieval.start(listener);
        real.listener.getNow(null).notifyLeaderAddress("next", session);
        retrieval.stop();
        assertEquals(List.of("next"), leaders);
        assertTrue(real.isStopped);
    }

    private static final class Real implements LeaderRetrievalService {
        private final CompletableFuture<LeaderRetrievalListener> listener = new CompletableFuture<>();
        private boolean isStopped;

        @Override
        public void start(LeaderRetrievalListener given) {
            listener.complete(given);
        }

        @Override
        public void stop() {
            isStopped = true;
        }
    }
}
