package drey;

import java.io.File;
import java.io.FileNotFoundException;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.util.function.Predicate;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.runtime.client.JobExecutionException;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.SqlParserException;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.internal.TableEnvironmentImpl;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.command.AddJarOperation;
import org.apache.flink.table.operations.command.ResetOperation;
import org.apache.flink.table.resource.ResourceManager;
import org.apache.flink.util.ExceptionUtils;

/** Carries out one script. A job and its trial both go through here, so they get the same plan. */
final class SqlSession {
    final TableEnvironmentImpl tables;

    /** The statement that is being carried out. */
    private SqlScript.Statement current;

    private boolean hasSyntaxError;

    private final SqlScript script;
    private final Secrets secrets;

    SqlSession(StreamExecutionEnvironment environment, SqlScript script, Secrets secrets) throws Exception {
        this.script = script;
        this.secrets = secrets;
        EnvironmentSettings settings = EnvironmentSettings.newInstance()
                .withConfiguration(earlySettings())
                .withClassLoader(Thread.currentThread().getContextClassLoader())
                .build();
        tables = (TableEnvironmentImpl) StreamTableEnvironment.create(environment, settings);
        for (String jar : script.jars) {
            File file = fetch(secrets.fill(jar), (Configuration) environment.getConfiguration());
            tables.executeInternal(new AddJarOperation(file.toURI().toString()));
        }
        // Whatever reads the job's plan later needs the classes of these jars, and of those that statements add.
        Object resources = Reflection.field(TableEnvironmentImpl.class, "resourceManager").get(tables);
        ClassLoader classes = ((ResourceManager) resources).getUserClassLoader();
        Thread.currentThread().setContextClassLoader(classes);
        // Flink 1 compiles a job's generated operators with the environment's loader when it submits the job.
        Reflection.field(StreamExecutionEnvironment.class, "userClassloader").set(environment, classes);
    }

    /** Flink reads some options only when it makes the table environment. */
    private Configuration earlySettings() {
        Configuration settings = new Configuration();
        boolean isLeading = true;
        for (SqlScript.Statement statement : script.statements) {
            isLeading &= statement.key != null;
            if (isLeading || ExecutionOptions.RUNTIME_MODE.key().equals(statement.key)) {
                settings.setString(statement.key, secrets.fill(statement.value));
            }
        }
        return settings;
    }

    /** Flink 1.19 has brought this class. Each jar gets a directory, since Flink tells jars apart by name alone. */
    private File fetch(String uri, Configuration configuration) throws Exception {
        Object fetcher = Class.forName("org.apache.flink.client.program.artifact.ArtifactFetchManager")
                .getConstructor(Configuration.class, String.class)
                .newInstance(configuration, Files.createTempDirectory("drey-jar").toString());
        try {
            Object fetched = Reflection.call(fetcher, "fetchArtifacts", (Object) new String[] {uri});
            File file = (File) Reflection.call(fetched, "getJobJar");
            if (!file.isFile()) {
                throw new FileNotFoundException(file.toString());
            }
            return file;
        } catch (InvocationTargetException | FileNotFoundException failure) {
            throw new Refusal(secrets.mask("The jar " + uri + " cannot be fetched: " + SqlErrors.rootOf(failure)));
        }
    }

    /** Carries out each statement whose operation {@code isAllowed} accepts. */
    void run(Predicate<Operation> isAllowed) {
        for (SqlScript.Statement statement : script.statements) {
            current = statement;
            try {
                carryOut(statement, isAllowed);
            } catch (RuntimeException | LinkageError failure) {
                // Flink looks into the failure of a job that it has been given.
                if (ExceptionUtils.findThrowable(failure, JobExecutionException.class).isPresent()) {
                    throw failure;
                }
                throw new Refusal(place() + " fails: " + SqlErrors.describe(failure, secrets));
            }
        }
    }

    boolean hasSyntaxError() {
        return hasSyntaxError;
    }

    String place() {
        return "The statement at line " + current.line + " of the script";
    }

    private void carryOut(SqlScript.Statement statement, Predicate<Operation> isAllowed) {
        if (statement.key != null) {
            tables.getConfig().set(statement.key, secrets.fill(statement.value));
            return;
        }
        Operation operation = parse(statement.sql);
        if (operation instanceof ResetOperation) {
            Configuration settings = tables.getConfig().getConfiguration();
            String only = ((ResetOperation) operation).getKey().orElse(null);
            settings.keySet().stream()
                    .filter(key -> only == null || only.equals(key))
                    .forEach(key -> settings.removeConfig(ConfigOptions.key(key).stringType().noDefaultValue()));
        } else if (isAllowed.test(operation)) {
            tables.executeInternal(operation);
        }
    }

    /** Drey allows a reference only inside a string. */
    private Operation parse(String sql) {
        try {
            return tables.getParser().parse(secrets.fill(sql, (name, value) -> value.replace("'", "''"))).get(0);
        } catch (SqlParserException failure) {
            hasSyntaxError = true;
            // The parser quotes a string with escapes that no mask would match. So it fails again without secrets.
            tables.getParser().parse(sql);
            throw new Refusal("It has a secret whose value does not fit its place.");
        }
    }
}
