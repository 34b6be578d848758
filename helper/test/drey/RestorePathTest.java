package drey;

import static org.apache.flink.runtime.jobgraph.RestoreMode.CLAIM;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.junit.jupiter.api.Test;

class RestorePathTest {
    private static final String PATH = "s3://state/savepoint-1";

    private static JobGraph heldPlan() {
        JobGraph plan = new JobGraph("job");
        plan.setSavepointRestoreSettings(
                SavepointRestoreSettings.forPath(RestorePath.PLACEHOLDER, true, CLAIM));
        plan.getJobConfiguration().setString("path", RestorePath.PLACEHOLDER);
        return plan;
    }

    @Test
    void onlyThePlaceholderIsReplaced() {
        Configuration configuration = Configuration.fromMap(Map.of("path", RestorePath.PLACEHOLDER, "other", "kept"));
        RestorePath.fillIn(configuration, PATH);
        assertEquals(Map.of("path", PATH, "other", "kept"), configuration.toMap());
    }

    @Test
    void aPlanKeepsItsOtherRestoreSettings() throws Exception {
        JobGraph plan = heldPlan();
        RestorePath.fillInPlan(plan, PATH);
        assertEquals(SavepointRestoreSettings.forPath(PATH, true, CLAIM), plan.getSavepointRestoreSettings());
        assertEquals(Map.of("path", PATH), plan.getJobConfiguration().toMap());
    }

    @Test
    void anEmptyPathRestoresNothing() throws Exception {
        JobGraph plan = heldPlan();
        RestorePath.fillInPlan(plan, "");
        assertFalse(plan.getSavepointRestoreSettings().restoreSavepoint());
        assertEquals(Map.of(), plan.getJobConfiguration().toMap());
    }
}
