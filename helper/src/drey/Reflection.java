package drey;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;

/** Reaches the parts of Flink that are private, or whose signatures differ between its releases. */
final class Reflection {
    private Reflection() {}

    /** Answers the calls to a proxy. */
    interface Handler {
        Object handle(Method method, Object[] arguments) throws Exception;
    }

    static <T> T proxy(Class<T> type, Handler handler) {
        InvocationHandler unwrapping = (self, method, arguments) -> {
            try {
                return method.getDeclaringClass() == Object.class
                        ? method.invoke(handler, arguments)
                        : handler.handle(method, arguments);
            } catch (InvocationTargetException failure) {
                throw failure.getCause();
            }
        };
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, unwrapping));
    }

    static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }

    /** The public method with that name and that many parameters. */
    static Method method(Class<?> type, String name, int parameters) throws NoSuchMethodException {
        return Arrays.stream(type.getMethods())
                .filter(method -> method.getName().equals(name) && method.getParameterCount() == parameters)
                .findFirst()
                .orElseThrow(() -> new NoSuchMethodException(type.getName() + "." + name));
    }

    static Object call(Object target, String name, Object... arguments) throws ReflectiveOperationException {
        return method(target.getClass(), name, arguments.length).invoke(target, arguments);
    }
}
