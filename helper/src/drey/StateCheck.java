package drey;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import org.apache.flink.runtime.OperatorIDPair;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.state.OperatorStateHandle;

/** Finds the reasons for which Flink would refuse to restore a snapshot into a job. */
final class StateCheck {
    private final Map<OperatorID, JobVertex> vertices = new HashMap<>();
    private final Map<String, String> parallelismOverrides;
    private final boolean allowsNonRestoredState;

    StateCheck(JobGraph graph, Map<String, String> parallelismOverrides, boolean allowsNonRestoredState) {
        this.parallelismOverrides = parallelismOverrides;
        this.allowsNonRestoredState = allowsNonRestoredState;
        for (JobVertex vertex : graph.getVertices()) {
            for (OperatorIDPair ids : vertex.getOperatorIDs()) {
                vertices.put(ids.getGeneratedOperatorID(), vertex);
                ids.getUserDefinedOperatorID().ifPresent(id -> vertices.put(id, vertex));
            }
        }
    }

    /** One sentence for each operator whose state the job could not take. */
    List<String> objections(Collection<OperatorState> states) {
        List<String> objections = new ArrayList<>();
        for (OperatorState state : states) {
            if (hasState(state)) {
                objectionTo(state).ifPresent(objections::add);
            }
        }
        return objections;
    }

    static boolean hasState(OperatorState state) {
        return state.getCoordinatorState() != null || state.getStates().stream().anyMatch(StateCheck::hasOwnState);
    }

    /** An unaligned checkpoint also has the records in flight, which the savepoint of a stop will not have. */
    private static boolean hasOwnState(OperatorSubtaskState state) {
        return state.getManagedKeyedState().hasState()
                || state.getRawKeyedState().hasState()
                || state.getManagedOperatorState().hasState()
                || state.getRawOperatorState().hasState();
    }

    private Optional<String> objectionTo(OperatorState state) {
        JobVertex vertex = vertices.get(state.getOperatorID());
        if (vertex == null) {
            return allowsNonRestoredState
                    ? Optional.empty()
                    : Optional.of("No operator of the new job takes the state of " + describe(state)
                            + ". Give the operator its old uid,"
                            + " or set `job.allowNonRestoredState: true` to drop that state.");
        }
        int limit = state.getMaxParallelism();
        if (vertex.getMaxParallelism() != JobVertex.MAX_PARALLELISM_DEFAULT && vertex.getMaxParallelism() != limit) {
            return Optional.of("\"" + vertex.getName() + "\" has a maximum parallelism of " + vertex.getMaxParallelism()
                    + ", and its state has one of " + limit + ", which cannot be changed.");
        }
        String override = parallelismOverrides.get(vertex.getID().toHexString());
        int parallelism = override == null ? vertex.getParallelism() : Integer.parseInt(override);
        return parallelism <= limit
                ? Optional.empty()
                : Optional.of("\"" + vertex.getName() + "\" has a parallelism of " + parallelism
                        + ", and its state allows at most " + limit + ".");
    }

    /** Only Flink 2 stores an operator's name and uid. The names of its states are a hint in any release. */
    private static String describe(OperatorState state) {
        TreeSet<String> stateNames = new TreeSet<>();
        for (OperatorSubtaskState subtask : state.getStates()) {
            for (OperatorStateHandle handle : subtask.getManagedOperatorState()) {
                stateNames.addAll(handle.getStateNameToPartitionOffsets().keySet());
            }
        }
        return "the operator " + state.getOperatorID()
                + label(state, "getOperatorName").map(name -> ", named \"" + name + "\"").orElse("")
                + label(state, "getOperatorUid").map(uid -> ", with the uid \"" + uid + "\"").orElse("")
                + (stateNames.isEmpty() ? "" : ", which holds " + String.join(", ", stateNames));
    }

    private static Optional<?> label(OperatorState state, String getter) {
        try {
            return (Optional<?>) Reflection.call(state, getter);
        } catch (ReflectiveOperationException olderFlink) {
            return Optional.empty();
        }
    }
}
