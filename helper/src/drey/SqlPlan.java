package drey;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.graph.StreamEdge;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.streaming.api.graph.StreamGraphHasherV2;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.util.TimeUtils;

/**
 * The operators of a compiled script. Flink derives an operator's id from its place in the graph alone, so two plans
 * may have very different operators under one id. An operator's {@link Operator#meaning} tells them apart.
 */
final class SqlPlan {
    private static final Pattern SCANNED_TABLE = Pattern.compile("table=\\[\\[([^,]+), ([^,]+), ([^,\\]]+)");
    /** The options that say which data a source's positions refer to. */
    private static final String WHICH_DATA = "connector|topic|topic-pattern|path|(?:database|schema|table)-name"
            + "|stream|stream\\.arn|properties\\.bootstrap\\.servers|service-url|url|hostname|hosts|port";
    /** One of those in an OPTIONS hint. */
    private static final Pattern HINT = Pattern.compile("[{ ](" + WHICH_DATA + ")=([^}]*?)(?=, [\\w.-]+=|})");

    final Map<OperatorID, Operator> operators = new LinkedHashMap<>();

    private final StreamGraph graph;
    private final Function<ObjectIdentifier, Map<String, String>> tableOptions;
    private final Duration stateTtl;
    private final Map<Integer, String> lineages = new HashMap<>();

    static final class Operator {
        final String name;
        /** Other operators may have state too, which only a checkpoint shows. */
        final boolean alwaysHasState;
        /** Equal for two operators if one can go on with the other's state. */
        final List<Object> meaning = new ArrayList<>();

        Operator(String name, boolean alwaysHasState) {
            this.name = name;
            this.alwaysHasState = alwaysHasState;
        }
    }

    SqlPlan(StreamGraph graph, Duration stateTtl, Function<ObjectIdentifier, Map<String, String>> tableOptions) {
        this.graph = graph;
        this.stateTtl = stateTtl;
        this.tableOptions = tableOptions;
        new TreeMap<>(new StreamGraphHasherV2().traverseStreamGraphAndGenerateHashes(graph))
                .forEach((node, hash) -> operators.put(new OperatorID(hash), operatorOf(graph.getStreamNode(node))));
    }

    private Operator operatorOf(StreamNode node) {
        boolean isSource = node.getInEdges().isEmpty();
        boolean isKeyed = node.getStateKeySerializer() != null;
        String ttl = isKeyed && !stateTtl.isZero() ? "[TTL " + TimeUtils.formatWithHighestUnit(stateTtl) + "] " : "";
        Operator operator = new Operator(ttl + describe(node), isSource || isKeyed);
        // A shorter TTL drops state, and Flink 1 cannot restore state that gains or loses a TTL.
        operator.meaning.add(ttl);
        // What a key or a stored row means depends on how its columns were computed.
        operator.meaning.add(isSource || isKeyed ? lineageOf(node) : operator.name);
        if (!isSource) {
            operator.meaning.addAll(Arrays.asList(node.getTypeSerializersIn()));
            operator.meaning.add(node.getStateKeySerializer());
        }
        return operator;
    }

    /** A digest of the node and of all nodes before it, without their filters. */
    private String lineageOf(StreamNode node) {
        String known = lineages.get(node.getId());
        if (known != null) {
            return known;
        }
        String own = describe(node);
        StringBuilder text = new StringBuilder(node.getInEdges().isEmpty() ? dataOf(own) : withoutFilter(own));
        for (StreamEdge edge : node.getInEdges()) {
            text.append(lineageOf(graph.getStreamNode(edge.getSourceId())));
        }
        String digest = UUID.nameUUIDFromBytes(text.toString().getBytes(StandardCharsets.UTF_8)).toString();
        lineages.put(node.getId(), digest);
        return digest;
    }

    static String withoutFilter(String description) {
        return description.startsWith("Calc(") ? description.replaceFirst("(?s), where=\\[.*", ")") : description;
    }

    /** A source's state is its position, whichever columns and rows the query takes. */
    private String dataOf(String description) {
        Matcher table = SCANNED_TABLE.matcher(description);
        if (!table.find()) {
            return description;
        }
        Map<String, String> options =
                new TreeMap<>(tableOptions.apply(ObjectIdentifier.of(table.group(1), table.group(2), table.group(3))));
        options.keySet().removeIf(key -> !key.matches(WHICH_DATA));
        for (Matcher hint = HINT.matcher(description); hint.find(); ) {
            options.put(hint.group(1), hint.group(2));
        }
        return table.group() + options;
    }

    /** Without the number of the node in the plan, which any edit may shift. */
    private static String describe(StreamNode node) {
        String text = node.getOperatorDescription() == null ? node.getOperatorName() : node.getOperatorDescription();
        return text.replaceFirst("^\\[\\d+\\]:", "").replaceFirst("^([^(]*)\\[\\d+\\]", "$1");
    }
}
