package drey;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.JsonNodeFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.catalog.CatalogFunctionImpl;
import org.apache.flink.table.catalog.GenericInMemoryCatalog;
import org.apache.flink.table.catalog.ObjectPath;
import org.junit.jupiter.api.Test;

class SqlCompilerTest {
    private static final String SOURCE = "CREATE TABLE s (a INT, b INT) WITH ('connector' = 'datagen')";
    private static final String SINK = "CREATE TABLE t (k INT, v INT) WITH ('connector' = 'blackhole')";
    private static final String QUERY = "INSERT INTO t SELECT a + 1 AS k, SUM(b) FROM s WHERE b > 1 GROUP BY a + 1";

    private static Secrets noSecrets() throws Exception {
        return new Secrets(Path.of("absent"));
    }

    private static SqlScript script(String... statements) {
        ObjectNode json = JsonNodeFactory.instance.objectNode();
        json.putArray("jars");
        ArrayNode list = json.putArray("statements");
        for (String sql : statements) {
            ObjectNode statement = list.addObject().put("line", list.size()).put("column", 1).put("sql", sql);
            if (sql.startsWith("SET ")) {
                statement.putArray("set").add(sql.split("'")[1]).add(sql.split("'")[3]);
            }
        }
        return new SqlScript(json);
    }

    private static SqlCompiler compile(String... statements) throws Exception {
        return SqlCompiler.compile(script(statements), new Configuration(), noSecrets());
    }

    private static Map<String, List<Object>> stateOf(String query) throws Exception {
        return stateOfScript(SOURCE, SINK, query);
    }

    private static Map<String, List<Object>> stateOfScript(String... statements) throws Exception {
        return compile(statements).plan.operators.entrySet().stream()
                .filter(it -> it.getValue().alwaysHasState)
                .collect(Collectors.toMap(it -> it.getKey().toString(), it -> it.getValue().meaning));
    }

    @Test
    void aNewFilterKeepsTheMeaningAndANewKeyOrAggregateDoesNot() throws Exception {
        Map<String, List<Object>> state = stateOf(QUERY);
        assertEquals(2, state.size());
        assertEquals(state, stateOf(QUERY.replace("b > 1", "b > 2 AND a < 9")));
        for (String query : List.of(QUERY.replace("a + 1", "a + 2"), QUERY.replace("SUM", "MAX"))) {
            assertEquals(state.keySet(), stateOf(query).keySet());
            assertNotEquals(state, stateOf(query));
        }
    }

    @Test
    void aNewTtlOrOtherDataByAHintChangesTheMeaning() throws Exception {
        assertNotEquals(stateOf(QUERY), stateOfScript("SET 'table.exec.state.ttl' = '1 s'", SOURCE, SINK, QUERY));
        String files = SOURCE.replace("'datagen'", "'filesystem', 'path' = '/a', 'format' = 'raw'")
                .replace(", b INT", "");
        String query = "INSERT INTO t SELECT a, a FROM s /*+ OPTIONS('path' = '/b', 'raw.charset' = 'UTF-8') */";
        Map<String, List<Object>> state = stateOfScript(files, SINK, query);
        assertNotEquals(state, stateOfScript(files, SINK, query.replace("/b", "/c")));
        assertEquals(state, stateOfScript(files, SINK, query.replace("UTF-8", "UTF-16")));
    }

    @Test
    void whatALastingCatalogHasAlreadyLeavesNoDoubt() throws Exception {
        SqlScript script = script(
                "CREATE DATABASE IF NOT EXISTS lasting.main", "CREATE FUNCTION IF NOT EXISTS lasting.main.f AS 'F'");
        GenericInMemoryCatalog lasting = new GenericInMemoryCatalog("lasting", "main") {};
        lasting.createFunction(new ObjectPath("main", "f"), new CatalogFunctionImpl("F"), false);
        SqlSession session = new SqlSession(new StreamExecutionEnvironment(), script, noSecrets());
        session.tables.registerCatalog("lasting", lasting);
        CatalogGuard guard = new CatalogGuard(session.tables);
        session.run(guard);
        assertFalse(guard.mayLackObjects());
    }

    @Test
    void anErrorHasItsLine() {
        String message = assertThrows(Refusal.class, () -> compile(SOURCE, SINK, QUERY.replace("(b)", "(c)")))
                .getMessage();
        assertTrue(message.contains("line 3, column 38") && message.contains("Column 'c' not found"), message);
    }

    @Test
    void aJobThatWouldDeleteRowsByItselfIsLeftOut() throws Exception {
        SqlCompiler compiler = compile(SOURCE, SINK, "TRUNCATE TABLE t", QUERY);
        assertNotNull(compiler.plan);
        assertNotNull(compiler.doubt);
        assertNull(compile(SOURCE, SINK, QUERY).doubt);
    }

    @Test
    void aCatalogThatLastsIsNotChanged() throws Exception {
        GenericInMemoryCatalog store = new GenericInMemoryCatalog("lasting", "main") {};
        SqlScript script = script(
                "USE CATALOG lasting",
                "CREATE DATABASE other",
                SOURCE,
                "CREATE VIEW v AS SELECT 1",
                "CREATE FUNCTION f AS 'F'",
                "DROP DATABASE IF EXISTS main",
                SINK.replace("CREATE", "CREATE TEMPORARY"),
                "CREATE TABLE u WITH ('connector' = 'blackhole') AS SELECT 1 AS a");
        SqlSession session = new SqlSession(new StreamExecutionEnvironment(), script, noSecrets());
        session.tables.registerCatalog("lasting", store);
        CatalogGuard guard = new CatalogGuard(session.tables);
        session.run(guard);
        assertEquals(List.of("main"), store.listDatabases());
        assertTrue(store.listTables("main").isEmpty() && store.listFunctions("main").isEmpty());
        assertFalse(List.of(session.tables.listTemporaryTables()).isEmpty());
        assertTrue(guard.mayLackObjects());
    }
}
