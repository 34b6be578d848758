package drey;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BinaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Fills in references to Secrets, from the files that the kubelet has mounted. The other side is {@code secrets.rs}
 * in Drey. This class uses nothing of Flink's.
 */
final class Secrets {
    private static final Pattern REFERENCE =
            Pattern.compile("(?<!\\$)(\\$+)\\{secret:([a-z0-9][-.a-z0-9]*/\\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*)\\}");

    private static final int ANY_CASE = Pattern.CASE_INSENSITIVE | Pattern.UNICODE_CASE;

    private final Path directory;
    /** Whether a missing Secret is no fault. */
    private boolean isLenient;
    /** Each value, also as it was filled in. Longest first, so that a value inside another leaves nothing of that. */
    private final Set<String> values =
            new TreeSet<>(Comparator.comparingInt(String::length).reversed().thenComparing(Comparator.naturalOrder()));

    /** It masks every value in the directory, since Flink's options have some that are not filled in here. */
    Secrets(Path directory) throws IOException {
        this.directory = directory;
        if (Files.isDirectory(directory)) {
            try (Stream<Path> files = Files.walk(directory)) {
                for (Path file : files.filter(Files::isRegularFile).toArray(Path[]::new)) {
                    values.add(new String(Files.readAllBytes(file), StandardCharsets.UTF_8));
                }
            }
        }
    }

    static Secrets mounted() throws IOException {
        return new Secrets(Paths.get("/opt/drey/secrets"));
    }

    /** From here on, the name of a missing Secret stands in for its value. */
    Secrets lenient() {
        isLenient = true;
        return this;
    }

    String fill(String text) {
        return fill(text, (reference, value) -> value);
    }

    /** {@code encode} gets {@code NAME/KEY} and the value, and writes the value in the syntax of the text. */
    String fill(String text, BinaryOperator<String> encode) {
        StringBuffer filled = new StringBuffer();
        Matcher match = REFERENCE.matcher(text);
        while (match.find()) {
            String dollars = match.group(1);
            String rest = match.group().substring(dollars.length());
            if (dollars.length() % 2 == 1) {
                rest = encode.apply(match.group(2), read(match.group(2)));
                values.add(rest);
            }
            String literal = dollars.substring(0, dollars.length() / 2);
            match.appendReplacement(filled, Matcher.quoteReplacement(literal + rest));
        }
        return match.appendTail(filled).toString();
    }

    String read(String reference) {
        try {
            ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(directory.resolve(reference)));
            return StandardCharsets.UTF_8.newDecoder().decode(bytes).toString();
        } catch (NoSuchFileException absent) {
            if (isLenient) {
                return reference;
            }
            String[] parts = reference.split("/");
            throw new Refusal("The Secret " + parts[0] + " does not exist, or has no key " + parts[1] + ".");
        } catch (CharacterCodingException binary) {
            throw new Refusal("The value of the Secret " + reference + " is not UTF-8 text. Mount it as a file.");
        } catch (IOException unread) {
            throw new UncheckedIOException(unread);
        }
    }

    /** Flink changes the case of some values before it quotes them. */
    String mask(String text) {
        String masked = text;
        for (String value : values) {
            Pattern pattern = Pattern.compile(Pattern.quote(value.trim()), ANY_CASE);
            masked = value.trim().isEmpty() ? masked : pattern.matcher(masked).replaceAll("******");
        }
        return masked;
    }

    /** The failure itself if it shows no secret, since Flink acts on its type. Otherwise a masked copy. */
    Throwable mask(Throwable failure) {
        Throwable cause = failure.getCause() == null ? null : mask(failure.getCause());
        Throwable[] suppressed = Arrays.stream(failure.getSuppressed()).map(this::mask).toArray(Throwable[]::new);
        String message = String.valueOf(failure.getMessage());
        if (cause == failure.getCause()
                && Arrays.equals(suppressed, failure.getSuppressed())
                && mask(message).equals(message)) {
            return failure;
        }
        Throwable copy = new RuntimeException(failure.getClass().getName() + ": " + mask(message), cause);
        Arrays.stream(suppressed).forEach(copy::addSuppressed);
        copy.setStackTrace(failure.getStackTrace());
        return copy;
    }
}
