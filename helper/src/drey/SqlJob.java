package drey;

import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs a SQL script, in place of the {@code SqlDriver} of Flink 2. Unlike that, it prints no statement. */
public final class SqlJob {
    private SqlJob() {}

    public static void main(String[] arguments) throws Throwable {
        Secrets secrets = Secrets.mounted();
        try {
            StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();
            new SqlSession(environment, SqlScript.mounted(), secrets).run(operation -> true);
        } catch (Exception failure) {
            throw secrets.mask(failure);
        }
    }
}
