package drey;

import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;

/**
 * Runs the {@code main} of a job that has secrets in its arguments. Flink sees only the references, so it can neither
 * log the values nor put them on a command line. The arguments are the job's entry class, and then the job's own.
 */
public final class Launcher {
    private Launcher() {}

    public static void main(String[] arguments) throws Throwable {
        Secrets secrets = Secrets.mounted();
        String[] filled = Arrays.stream(arguments).skip(1).map(secrets::fill).toArray(String[]::new);
        Class<?> entry = Class.forName(arguments[0], true, Thread.currentThread().getContextClassLoader());
        try {
            entry.getMethod("main", String[].class).invoke(null, (Object) filled);
        } catch (InvocationTargetException failure) {
            throw secrets.mask(failure.getCause());
        }
    }
}
