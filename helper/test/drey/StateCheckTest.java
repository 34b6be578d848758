package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.apache.flink.runtime.OperatorIDPair;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.StateObjectCollection;
import org.apache.flink.runtime.checkpoint.channel.InputChannelInfo;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.state.InputChannelStateHandle;
import org.apache.flink.runtime.state.OperatorStateHandle;
import org.apache.flink.runtime.state.OperatorStreamStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.junit.jupiter.api.Test;

class StateCheckTest {
    private static final int MAX_PARALLELISM = 128;
    private static final ByteStreamStateHandle BYTES = new ByteStreamStateHandle("bytes", new byte[1]);

    private final OperatorID generated = new OperatorID();
    private final OperatorID fromUid = new OperatorID();
    private final OperatorID removed = new OperatorID();
    private final JobVertex vertex =
            new JobVertex("count", new JobVertexID(), List.of(OperatorIDPair.of(generated, fromUid)));

    private static OperatorState state(OperatorID operator, OperatorSubtaskState.Builder subtask) {
        OperatorState state = new OperatorState(operator, 1, MAX_PARALLELISM);
        state.putState(0, subtask.build());
        return state;
    }

    private static OperatorState offsetsOf(OperatorID operator) {
        var offsets = new OperatorStateHandle.StateMetaInfo(new long[1], OperatorStateHandle.Mode.SPLIT_DISTRIBUTE);
        var handle = new OperatorStreamStateHandle(Map.of("offsets", offsets), BYTES);
        return state(operator, OperatorSubtaskState.builder().setManagedOperatorState(handle));
    }

    private StateCheck check(Map<String, String> overrides, boolean allowsNonRestoredState) {
        JobGraph graph = new JobGraph("job");
        graph.addVertex(vertex);
        return new StateCheck(graph, overrides, allowsNonRestoredState);
    }

    private List<String> objectionsTo(OperatorState state) {
        return check(Map.of(), false).objections(List.of(state));
    }

    @Test
    void stateMapsByEitherIdOfAnOperator() {
        assertEquals(List.of(), objectionsTo(offsetsOf(generated)));
        assertEquals(List.of(), objectionsTo(offsetsOf(fromUid)));
    }

    @Test
    void stateThatNoOperatorTakesIsNamed() {
        String objection = objectionsTo(offsetsOf(removed)).get(0);
        assertTrue(objection.contains("the operator " + removed + ", which holds offsets."), objection);
    }

    @Test
    void theStateOfACoordinatorCounts() {
        OperatorState source = state(removed, OperatorSubtaskState.builder());
        source.setCoordinatorState(BYTES);
        assertEquals(1, objectionsTo(source).size());
    }

    @Test
    void anOperatorWithoutStateOfItsOwnMayGo() {
        var inFlight = new InputChannelStateHandle(new InputChannelInfo(0, 0), BYTES, List.of(0L));
        var unaligned = OperatorSubtaskState.builder().setInputChannelState(StateObjectCollection.singleton(inFlight));
        assertEquals(List.of(), objectionsTo(state(removed, OperatorSubtaskState.builder())));
        assertEquals(List.of(), objectionsTo(state(removed, unaligned)));
    }

    @Test
    void allowingNonRestoredStateExcusesOnlyStateThatDoesNotMap() {
        vertex.setParallelism(MAX_PARALLELISM + 1);
        assertEquals(
                List.of("\"count\" has a parallelism of 129, and its state allows at most 128."),
                check(Map.of(), true).objections(List.of(offsetsOf(removed), offsetsOf(generated))));
    }

    @Test
    void anOverrideTakesThePlaceOfTheParallelism() {
        List<OperatorState> states = List.of(offsetsOf(generated));
        String id = vertex.getID().toHexString();
        vertex.setParallelism(MAX_PARALLELISM + 1);
        assertEquals(List.of(), check(Map.of(id, "128"), false).objections(states));
        vertex.setParallelism(1);
        assertEquals(1, check(Map.of(id, "129"), false).objections(states).size());
    }

    @Test
    void theMaximumParallelismCannotChange() {
        vertex.setMaxParallelism(MAX_PARALLELISM);
        assertEquals(List.of(), objectionsTo(offsetsOf(generated)));
        vertex.setMaxParallelism(256);
        String objection = objectionsTo(offsetsOf(generated)).get(0);
        assertTrue(objection.contains("a maximum parallelism of 256, and its state has one of 128"), objection);
    }
}
