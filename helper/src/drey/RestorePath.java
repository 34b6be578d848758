package drey;

import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;

/** Puts the path that the gate opens with in the place of the placeholder that the JobManager started with. */
final class RestorePath {
    /** No snapshot has this path, so a job that got past the gate would fail, and never start empty. */
    static final String PLACEHOLDER = "DREY_GATE_IS_CLOSED";

    private RestorePath() {}

    /** An empty path means no state. The option is found by its value, since its key differs between releases. */
    static void fillIn(Configuration configuration, String path) {
        configuration.toMap().forEach((key, value) -> {
            if (value.equals(PLACEHOLDER) && path.isEmpty()) {
                configuration.removeConfig(ConfigOptions.key(key).stringType().noDefaultValue());
            } else if (value.equals(PLACEHOLDER)) {
                configuration.setString(key, path);
            }
        });
    }

    /** For a JobGraph or a StreamGraph. Its other restore settings stay. */
    static void fillInPlan(Object plan, String path) throws ReflectiveOperationException {
        Configuration settings = new Configuration();
        SavepointRestoreSettings.toConfiguration(settingsOf(plan), settings);
        fillIn(settings, path);
        Reflection.call(plan, "setSavepointRestoreSettings", SavepointRestoreSettings.fromConfiguration(settings));
        fillIn((Configuration) Reflection.call(plan, "getJobConfiguration"), path);
    }

    static SavepointRestoreSettings settingsOf(Object plan) throws ReflectiveOperationException {
        return (SavepointRestoreSettings) Reflection.call(plan, "getSavepointRestoreSettings");
    }
}
