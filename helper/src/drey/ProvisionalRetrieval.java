package drey;

import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.leaderretrieval.LeaderRetrievalListener;
import org.apache.flink.runtime.leaderretrieval.LeaderRetrievalService;

/** Names the held JobManager as the leader, until the real HA services do that. */
final class ProvisionalRetrieval implements LeaderRetrievalService {
    private final LeaderRetrievalService real;
    private final String address;
    private final UUID session;
    private final CompletableFuture<?> leading;
    private boolean isStopped;
    private boolean isRealStarted;

    ProvisionalRetrieval(LeaderRetrievalService real, String address, UUID session, CompletableFuture<?> leading) {
        this.real = real;
        this.address = address;
        this.session = session;
        this.leading = leading;
    }

    @Override
    public void start(LeaderRetrievalListener listener) throws Exception {
        if (leading.isDone()) {
            startReal(listener);
            return;
        }
        listener.notifyLeaderAddress(address, session);
        leading.thenRun(() -> Container.inBackground(() -> startReal(new FromFirstLeader(listener))));
    }

    private synchronized void startReal(LeaderRetrievalListener listener) throws Exception {
        if (!isStopped) {
            real.start(listener);
            isRealStarted = true;
        }
    }

    @Override
    public synchronized void stop() throws Exception {
        isStopped = true;
        if (isRealStarted) {
            real.stop();
        }
    }

    /** A cache that lags may say that there is no leader yet, and a TaskManager would then fail its tasks. */
    private static final class FromFirstLeader implements LeaderRetrievalListener {
        private final LeaderRetrievalListener listener;
        private volatile boolean hasHadLeader;

        FromFirstLeader(LeaderRetrievalListener listener) {
            this.listener = listener;
        }

        @Override
        public void notifyLeaderAddress(String address, UUID session) {
            if (address != null || hasHadLeader) {
                hasHadLeader = true;
                listener.notifyLeaderAddress(address, session);
            }
        }

        @Override
        public void handleError(Exception failure) {
            listener.handleError(failure);
        }
    }
}
