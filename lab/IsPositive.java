import org.apache.flink.table.functions.ScalarFunction;

/** A function for SQL scripts, which a TaskManager has only if the script's jars reach it. */
public class IsPositive extends ScalarFunction {
    public boolean eval(Integer number) {
        return number > 0;
    }
}
