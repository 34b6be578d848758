package drey;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** A script that Drey has checked and split into statements, and the jars that it needs. Only the last runs a job. */
final class SqlScript {
    final List<Statement> statements = new ArrayList<>();
    final List<String> jars = new ArrayList<>();

    /** Secrets are not filled in. */
    static final class Statement {
        final int line;
        /** With white space before it, so that the positions in Flink's messages are those in the script. */
        final String sql;
        /** Null unless it is a SET. */
        final String key;
        final String value;

        Statement(JsonNode json) {
            line = json.get("line").asInt();
            sql = repeat("\n", line - 1) + repeat(" ", json.get("column").asInt() - 1) + json.get("sql").asText();
            key = json.path("set").path(0).textValue();
            value = json.path("set").path(1).textValue();
        }
    }

    SqlScript(JsonNode json) {
        json.get("statements").forEach(statement -> statements.add(new Statement(statement)));
        json.get("jars").forEach(jar -> jars.add(jar.asText()));
    }

    static SqlScript mounted() throws IOException {
        return new SqlScript(readJson("/opt/drey/sql/script.json"));
    }

    static JsonNode readJson(String path) throws IOException {
        return new ObjectMapper().readTree(new File(path));
    }

    private static String repeat(String text, int times) {
        return String.join("", Collections.nCopies(times, text));
    }
}
