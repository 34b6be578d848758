package drey;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.util.function.ThrowingConsumer;

/** Stands in for one of Flink's HA stores. It looks empty, and keeps each write for when it is connected. */
final class DeferredStore implements Reflection.Handler {
    private final Callable<Object> connection;
    private final List<ThrowingConsumer<Object, Exception>> writes = new ArrayList<>();
    private volatile Object real;

    DeferredStore(Callable<Object> connection) {
        this.connection = connection;
    }

    synchronized void connect() throws Exception {
        Object store = connection.call();
        for (ThrowingConsumer<Object, Exception> write : writes) {
            write.accept(store);
        }
        writes.clear();
        real = store;
    }

    @Override
    public Object handle(Method method, Object[] arguments) throws Exception {
        synchronized (this) {
            if (real == null) {
                boolean isRead = method.getName().matches("(get|has|recover).*");
                if (!isRead) {
                    writes.add(deferred(method, arguments));
                }
                return answer(method, isRead);
            }
        }
        return method.invoke(real, arguments);
    }

    private static ThrowingConsumer<Object, Exception> deferred(Method method, Object[] arguments) throws IOException {
        if (arguments == null || !(arguments[0] instanceof File)) {
            return store -> method.invoke(store, arguments);
        }
        // Flink passes a blob as a temporary file, and moves that file right afterwards.
        Path original = ((File) arguments[0]).toPath();
        Path copy = Files.copy(original, original.resolveSibling(original.getFileName() + ".deferred"));
        Object[] withCopy = arguments.clone();
        withCopy[0] = copy.toFile();
        return store -> {
            method.invoke(store, withCopy);
            Files.delete(copy);
        };
    }

    /** A read finds nothing, and a write succeeds. */
    private static Object answer(Method method, boolean isRead) {
        Class<?> type = method.getReturnType();
        if (type == boolean.class) {
            return !isRead;
        }
        if (type == CompletableFuture.class) {
            return CompletableFuture.completedFuture(method.getName().startsWith("has") ? Boolean.FALSE : null);
        }
        if (type == Optional.class) {
            return Optional.empty();
        }
        return Collection.class.isAssignableFrom(type) ? Collections.emptySet() : null;
    }
}
