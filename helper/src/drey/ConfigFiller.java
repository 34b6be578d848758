package drey;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;

/**
 * The init container of a pod with secrets. It makes a copy of Flink's configuration directory in which the
 * references are filled in.
 *
 * <p>The arguments are that directory, the directory for the copy, and each {@code NAME/KEY} that the pod needs.
 */
public final class ConfigFiller {
    /** Flink would log this option. {@link Launcher} fills it in later. */
    private static final String JOB_ARGUMENTS = "$internal.application.program-args";

    private ConfigFiller() {}

    public static void main(String[] arguments) throws IOException {
        Secrets secrets = Secrets.mounted();
        try {
            Arrays.stream(arguments).skip(2).forEach(secrets::read);
            copy(Paths.get(arguments[0]), Paths.get(arguments[1]), secrets);
        } catch (Refusal refusal) {
            refusal.endContainer();
        }
    }

    static void copy(Path source, Path target, Secrets secrets) throws IOException {
        try (DirectoryStream<Path> files = Files.newDirectoryStream(source, "[!.]*")) {
            for (Path file : files) {
                String name = file.getFileName().toString();
                Path copy = target.resolve(name);
                Files.deleteIfExists(copy);
                if (name.equals("config.yaml")) {
                    Files.write(copy, fill(file, secrets, ConfigFiller::inYaml));
                } else if (name.equals("flink-conf.yaml")) {
                    Files.write(copy, fill(file, secrets, ConfigFiller::inLine));
                } else {
                    Files.createSymbolicLink(copy, file);
                }
            }
        }
    }

    /** Drey writes one option on each line. */
    private static List<String> fill(Path file, Secrets secrets, BinaryOperator<String> encode) throws IOException {
        return Files.readAllLines(file, StandardCharsets.UTF_8).stream()
                .map(line -> line.startsWith(JOB_ARGUMENTS) || line.startsWith(JOB_ARGUMENTS, 1)
                        ? line
                        : secrets.fill(line, encode))
                .collect(Collectors.toList());
    }

    /** Drey writes each value of that file in double quotes. */
    private static String inYaml(String reference, String value) {
        return value.codePoints().mapToObj(point -> String.format("\\U%08x", point)).collect(Collectors.joining());
    }

    private static String inLine(String reference, String value) {
        if (value.chars().anyMatch(it -> "#\r\n".indexOf(it) >= 0) || !value.trim().equals(value)) {
            throw new Refusal("The value of the Secret " + reference + " has a `#`, a line break or outer white space,"
                    + " which the configuration file of this Flink cannot hold. Use Flink 1.19 or later.");
        }
        return value;
    }
}
