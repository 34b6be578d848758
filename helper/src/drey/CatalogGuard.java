package drey;

import java.lang.reflect.Method;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.api.internal.TableEnvironmentInternal;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.catalog.GenericInMemoryCatalog;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.StatementSetOperation;
import org.apache.flink.table.operations.ddl.AlterOperation;
import org.apache.flink.table.operations.ddl.CreateCatalogFunctionOperation;
import org.apache.flink.table.operations.ddl.CreateDatabaseOperation;
import org.apache.flink.table.operations.ddl.CreateOperation;
import org.apache.flink.table.operations.ddl.DropOperation;

/**
 * Lets a trial carry out only what changes nothing outside its own process. It leaves out any operation that it does
 * not know. Operations are told by name, since each release of Flink adds some.
 */
final class CatalogGuard implements Predicate<Operation> {
    /** A trial's environment submits no job. */
    private static final String HARMLESS =
            "(SinkModify|ExecutePlan|AddJar|(Load|Unload)Module|Use.*|.*TempSystemFunction)Operation";

    private static final String ONLY_PRINTS = "(Show.*|Describe.*|Explain|Help|Set|Nop)Operation";
    private static final String OF_A_CATALOG =
            "((Create|Drop)Catalog|AlterCatalog(Options|Reset|Comment))Operation";
    private static final ConfigOption<String> CATALOG_STORE =
            ConfigOptions.key("table.catalog-store.kind").stringType().defaultValue("generic_in_memory");

    /** Whether a statement was left out that the script may need in order to compile. */
    private boolean mayLackObjects;
    /** Whether a statement was left out that may change the plan of a script that compiles without it. */
    private boolean mayLackChanges;

    private final TableEnvironmentInternal tables;

    CatalogGuard(TableEnvironmentInternal tables) {
        this.tables = tables;
    }

    boolean mayLackObjects() {
        return mayLackObjects;
    }

    boolean mayLackChanges() {
        return mayLackChanges;
    }

    @Override
    public boolean test(Operation operation) {
        if (is(operation, ONLY_PRINTS)) {
            return false;
        }
        if (isHarmless(operation)) {
            return true;
        }
        boolean isOptional = isTrue(operation, "isIgnoreIfExists");
        boolean exists = createsWhatExists(operation);
        if (exists && !isOptional && !mayLackChanges) {
            throw new Refusal("Its catalog has that name already. Add IF NOT EXISTS.");
        }
        mayLackObjects |= !(exists && isOptional);
        mayLackChanges |= !isOptional;
        return false;
    }

    private boolean createsWhatExists(Operation operation) {
        if (operation instanceof CreateDatabaseOperation) {
            CreateDatabaseOperation creation = (CreateDatabaseOperation) operation;
            return tables.getCatalogManager().schemaExists(creation.getCatalogName(), creation.getDatabaseName());
        }
        if (operation instanceof CreateCatalogFunctionOperation) {
            ObjectIdentifier name = ((CreateCatalogFunctionOperation) operation).getFunctionIdentifier();
            Optional<Catalog> catalog = tables.getCatalog(name.getCatalogName());
            return catalog.isPresent() && catalog.get().functionExists(name.toObjectPath());
        }
        return is(operation, "Create(Table|View)Operation")
                && identifierOf(operation).flatMap(tables.getCatalogManager()::getTable).isPresent();
    }

    private boolean isHarmless(Operation operation) {
        if (operation instanceof StatementSetOperation) {
            return ((StatementSetOperation) operation).getOperations().stream().allMatch(this::isHarmless);
        }
        Optional<?> creation = property(operation, "getCreateTableOperation");
        if (creation.isPresent()) {
            return isHarmless((Operation) creation.get());
        }
        if (is(operation, OF_A_CATALOG)) {
            String store = tables.getConfig().get(CATALOG_STORE);
            return store.equals(CATALOG_STORE.defaultValue());
        }
        return is(operation, HARMLESS) || isDefinition(operation) && staysInMemory(operation);
    }

    private static boolean isDefinition(Operation operation) {
        return operation instanceof CreateOperation
                || operation instanceof DropOperation
                || operation instanceof AlterOperation;
    }

    private boolean staysInMemory(Operation operation) {
        Optional<String> catalog = identifierOf(operation).map(ObjectIdentifier::getCatalogName);
        return isTrue(operation, "isTemporary")
                || (catalog.isPresent() ? catalog : property(operation, "getCatalogName").map(String.class::cast))
                        .flatMap(tables::getCatalog)
                        .filter(it -> it.getClass() == GenericInMemoryCatalog.class)
                        .isPresent();
    }

    private static Optional<ObjectIdentifier> identifierOf(Operation operation) {
        for (Method getter : operation.getClass().getMethods()) {
            if (getter.getReturnType() == ObjectIdentifier.class && getter.getParameterCount() == 0) {
                return property(operation, getter.getName()).map(ObjectIdentifier.class::cast);
            }
        }
        return Optional.empty();
    }

    private static boolean is(Operation operation, String names) {
        return operation.getClass().getSimpleName().matches(names);
    }

    private static boolean isTrue(Operation operation, String getter) {
        return property(operation, getter).filter(Boolean.TRUE::equals).isPresent();
    }

    private static Optional<?> property(Operation operation, String getter) {
        try {
            return Optional.ofNullable(Reflection.call(operation, getter));
        } catch (ReflectiveOperationException hasNone) {
            return Optional.empty();
        }
    }
}
