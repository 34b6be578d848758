package drey;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.security.SecurityConfiguration;
import org.apache.flink.runtime.security.SecurityUtils;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.function.FunctionWithException;

/** A pod that has the file systems and the credentials of a JobManager, and answers one question of Drey's. */
final class SidePod {
    private SidePod() {}

    /** Writes the result of {@code work}, or the cause of its failure, to that file, and ends the process. */
    static void report(String file, FunctionWithException<Configuration, Object, Exception> work) throws IOException {
        String report;
        int exitCode = 0;
        try {
            Configuration configuration = GlobalConfiguration.loadConfiguration();
            FileSystem.initialize(configuration, PluginUtils.createPluginManagerFromRootFolder(configuration));
            SecurityUtils.install(new SecurityConfiguration(configuration));
            report = SecurityUtils.getInstalledContext().runSecured(() -> work.apply(configuration)).toString();
        } catch (Refusal refusal) {
            refusal.endContainer();
            return;
        } catch (Throwable failure) {
            Throwable masked = Secrets.mounted().mask(failure);
            System.err.println(ExceptionUtils.stringifyException(masked));
            report = masked.toString();
            exitCode = 1;
        }
        Files.write(Paths.get(file), report.getBytes(StandardCharsets.UTF_8));
        // A file system's threads would keep the process alive.
        System.exit(exitCode);
    }
}
