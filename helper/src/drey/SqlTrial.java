package drey;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.entrypoint.ClusterEntrypointUtils;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.JsonNodeFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.function.FunctionUtils;

/**
 * Compiles an edited script, and says what would become of the job's state. It runs in a pod of its own, and changes
 * nothing. The other side is {@code trial.rs} in Drey, which writes the order and reads the report.
 */
public final class SqlTrial {
    /** The kubelet keeps 4,096 bytes of a report. */
    private static final int MOST_NAMES = 4;

    private static final int MOST_NAME_CHARS = 120;

    private final Secrets secrets = Secrets.mounted();
    private final ObjectNode report = JsonNodeFactory.instance.objectNode();
    private final Configuration configuration;
    private final JsonNode order;

    private SqlTrial(Configuration configuration) throws IOException {
        this.configuration = configuration;
        order = SqlScript.readJson("/opt/drey/trial/order.json");
    }

    public static void main(String[] arguments) throws IOException {
        SidePod.report("/dev/termination-log", configuration -> new SqlTrial(configuration).run());
    }

    private ObjectNode run() throws Exception {
        Thread.currentThread().setContextClassLoader(userCode());
        SqlCompiler next = SqlCompiler.compile(SqlScript.mounted(), configuration, secrets);
        report.put("doubt", next.doubt);
        if (next.plan == null || !order.has("state")) {
            return report;
        }
        JsonNode state = order.get("state");
        Collection<OperatorState> states = Snapshots.newest(text(state, "checkpoints"), text(state, "snapshot"))
                .map(CheckpointMetadata::getOperatorStates)
                .orElse(Collections.emptyList());
        Map<String, String> overrides = configuration.get(PipelineOptions.PARALLELISM_OVERRIDES);
        for (String objection : new StateCheck(next.jobGraph, overrides, true).objections(states)) {
            throw new Refusal(secrets.mask(objection));
        }
        compare(previousOperators(), next.plan.operators, states);
        return report;
    }

    /** None if that script is not known, or no longer compiles. */
    private Map<OperatorID, SqlPlan.Operator> previousOperators() throws Exception {
        JsonNode previous = order.get("previous");
        if (previous == null) {
            return Collections.emptyMap();
        }
        Configuration settings = new Configuration();
        previous.get("options")
                .fields()
                .forEachRemaining(option -> settings.setString(option.getKey(), option.getValue().asText()));
        String doubt;
        try {
            SqlCompiler compiler = SqlCompiler.compile(new SqlScript(previous), settings, secrets.lenient());
            if (compiler.plan != null) {
                return compiler.plan.operators;
            }
            doubt = compiler.doubt;
        } catch (Refusal refusal) {
            doubt = refusal.getMessage();
        }
        report.put("doubt", "The old script cannot be compiled for a comparison. " + doubt);
        return Collections.emptyMap();
    }

    private void compare(
            Map<OperatorID, SqlPlan.Operator> previous,
            Map<OperatorID, SqlPlan.Operator> next,
            Collection<OperatorState> states) {
        Set<OperatorID> stateful = new LinkedHashSet<>();
        previous.keySet().stream().filter(id -> previous.get(id).alwaysHasState).forEach(stateful::add);
        states.stream().filter(StateCheck::hasState).map(OperatorState::getOperatorID).forEach(stateful::add);
        List<String> lost = new ArrayList<>();
        List<String> changed = new ArrayList<>();
        for (OperatorID id : stateful) {
            SqlPlan.Operator before = previous.get(id);
            SqlPlan.Operator after = next.get(id);
            if (after == null) {
                lost.add(before == null ? "the operator " + id : nameOf(before));
            } else if (before != null && !before.meaning.equals(after.meaning)) {
                changed.add(nameOf(before) + (before.name.equals(after.name) ? "" : ", now " + nameOf(after)));
            } else if (before == null) {
                changed.add(nameOf(after));
            }
        }
        list(report.putArray("lost"), lost);
        list(report.putArray("changed"), changed);
    }

    private String nameOf(SqlPlan.Operator operator) {
        String name = secrets.mask(operator.name).replace("default_catalog, default_database, ", "");
        return name.length() > MOST_NAME_CHARS ? name.substring(0, MOST_NAME_CHARS) + "..." : name;
    }

    private static void list(ArrayNode target, List<String> names) {
        names.stream().limit(MOST_NAMES).forEach(target::add);
        if (names.size() > MOST_NAMES) {
            target.add("and " + (names.size() - MOST_NAMES) + " more");
        }
    }

    private static Optional<String> text(JsonNode parent, String field) {
        return Optional.ofNullable(parent.path(field).textValue());
    }

    /** What a JobManager gives to {@code main}. */
    private ClassLoader userCode() throws IOException {
        List<URL> jars = new ArrayList<>();
        Optional<File> directory = ClusterEntrypointUtils.tryFindUserLibDirectory();
        if (directory.isPresent()) {
            try (Stream<Path> files = Files.walk(directory.get().toPath(), FileVisitOption.FOLLOW_LINKS)) {
                files.filter(FileUtils::isJarFile)
                        .map(FunctionUtils.uncheckedFunction(FileUtils::toURL))
                        .forEach(jars::add);
            }
        }
        for (String url : configuration.getOptional(PipelineOptions.CLASSPATHS).orElse(Collections.emptyList())) {
            jars.add(new URL(url));
        }
        return new URLClassLoader(jars.toArray(new URL[0]), SqlTrial.class.getClassLoader());
    }
}
