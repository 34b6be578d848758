package drey;

/** Shortens Flink's errors about SQL to what their reader needs. */
final class SqlErrors {
    private static final int MOST_CHARS = 900;
    /** What follows these is a list of all keywords, or of all of a table's options. */
    private static final String LISTS = "(?s)\\s*(Was expecting one of|Table options are|Catalog options are).*";

    private SqlErrors() {}

    /** The outermost message says what Flink was doing. The innermost two say why that failed, and on which option. */
    static String describe(Throwable failure, Secrets secrets) {
        String text = brief(failure, secrets);
        for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
            boolean isInnermost = cause.getCause() == null || cause.getCause().getCause() == null;
            String message = brief(cause, secrets);
            if (isInnermost && !text.contains(message)) {
                text += " " + message;
            }
        }
        text = text.substring(0, Math.min(text.length(), MOST_CHARS));
        return text.contains("Could not find any factory") || rootOf(failure) instanceof ClassNotFoundException
                ? text + ". Add its jar to `user.artifacts.artifact-list`, or to the image."
                : text;
    }

    static Throwable rootOf(Throwable failure) {
        return failure.getCause() == null ? failure : rootOf(failure.getCause());
    }

    private static String brief(Throwable failure, Secrets secrets) {
        String message = failure.getMessage() == null ? failure.toString() : failure.getMessage();
        return secrets.mask(message)
                .replaceFirst(LISTS, "")
                .replaceAll("(SQL validation failed\\. )+", "$1")
                .replaceAll("\\s+", " ")
                .trim();
    }
}
