package drey;

import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.catalog.ObjectIdentifier;

/** Takes a script as far as the submission of its job, and no further. */
@SuppressWarnings("try") // It inherits a close() that it never needs.
final class SqlCompiler extends StreamExecutionEnvironment {
    private static final String PLAN_NODES = "org.apache.flink.table.planner.plan.nodes.exec.ExecNodeContext";
    private static final String LEFT_OUT = "The check has left out statements that would change a lasting catalog.";

    JobGraph jobGraph;
    SqlPlan plan;
    /** Why the plan is missing, or may differ from the job's. Null if it is the job's. */
    String doubt;

    private StreamGraph submitted;

    private SqlCompiler(Configuration configuration, ClassLoader userCode) {
        super(new Configuration(configuration), userCode);
    }

    /** Throws a {@link Refusal} if the job would certainly fail in the same way. */
    static SqlCompiler compile(SqlScript script, Configuration configuration, Secrets secrets) throws Exception {
        ClassLoader userCode = Thread.currentThread().getContextClassLoader();
        try {
            SqlCompiler compiler = new SqlCompiler(configuration, userCode);
            compiler.run(new SqlSession(compiler, script, secrets));
            return compiler;
        } finally {
            Thread.currentThread().setContextClassLoader(userCode);
        }
    }

    @Override
    public JobClient executeAsync(StreamGraph graph) {
        submitted = graph;
        throw new UnsupportedOperationException("A trial submits no job");
    }

    private void run(SqlSession session) throws ReflectiveOperationException {
        // The planner numbers its nodes through the life of the JVM, and a uid may have that number.
        Object planner = Reflection.call(session.tables, "getPlanner");
        planner.getClass().getClassLoader().loadClass(PLAN_NODES).getMethod("resetIdCounter").invoke(null);
        CatalogGuard guard = new CatalogGuard(session.tables);
        try {
            session.run(guard);
            doubt = session.place() + " would change something that lasts, so the check has left it out.";
        } catch (Refusal refusal) {
            if (submitted != null) {
                jobGraph = submitted.getJobGraph(Thread.currentThread().getContextClassLoader(), null);
                Duration stateTtl = session.tables.getConfig().get(ExecutionConfigOptions.IDLE_STATE_RETENTION);
                plan = new SqlPlan(submitted, stateTtl, table -> optionsOf(session, table));
                doubt = guard.mayLackChanges() ? LEFT_OUT : null;
            } else if (guard.mayLackObjects() && !session.hasSyntaxError()) {
                doubt = LEFT_OUT + " " + refusal.getMessage();
            } else {
                throw refusal;
            }
        }
    }

    private static Map<String, String> optionsOf(SqlSession session, ObjectIdentifier table) {
        return session.tables
                .getCatalogManager()
                .getTable(table)
                .map(found -> found.getTable().getOptions())
                .orElse(Collections.emptyMap());
    }
}
