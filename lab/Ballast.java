import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The counter, with 1 GiB of keyed state that does not compress. The first 4,096 records fill it.
 * The argument is the counter's trace. Each subtask that has restored its part of the keyed state
 * appends the time in milliseconds to "TRACE.restored".
 */
public class Ballast extends RichMapFunction<Long, Long> implements CheckpointedFunction {
    private static final int KEYS = 4096;
    private static final int BYTES_PER_KEY = 256 * 1024;

    private final String trace;
    private transient ValueState<byte[]> state;

    Ballast(String trace) {
        this.trace = trace;
    }

    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
        env.fromSequence(1, Long.MAX_VALUE - 1).setParallelism(1).uid("source")
                .map(n -> { Thread.sleep(10); return n; }).setParallelism(1).uid("pace")
                .keyBy(n -> n % KEYS).map(new Ballast(args[0])).uid("ballast")
                .map(new Counter(List.of(args))).setParallelism(1).uid("count")
                .filter(n -> false).setParallelism(1).print().setParallelism(1).uid("sink");
        env.execute("ballast");
    }

    @Override
    public Long map(Long record) throws Exception {
        if (record <= KEYS) {
            byte[] bytes = new byte[BYTES_PER_KEY];
            ThreadLocalRandom.current().nextBytes(bytes);
            state.update(bytes);
        }
        return record;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        state = context.getKeyedStateStore().getState(new ValueStateDescriptor<>("bytes", byte[].class));
        if (context.isRestored()) {
            Files.writeString(Path.of(trace + ".restored"), System.currentTimeMillis() + "\n",
                    StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) {}
}
