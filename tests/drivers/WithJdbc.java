import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.StringJoiner;

/** Prints what the JDBC driver sees of the museum. */
public class WithJdbc {
    static void show(ResultSet rows) throws SQLException {
        ResultSetMetaData columns = rows.getMetaData();
        while (rows.next()) {
            StringJoiner line = new StringJoiner("|");
            for (int column = 1; column <= columns.getColumnCount(); column++) {
                // A specific name ends in an OID.
                if (!columns.getColumnLabel(column).equalsIgnoreCase("specific_name")) {
                    line.add(rows.getString(column));
                }
            }
            System.out.println(line);
        }
    }

    static void describe(DatabaseMetaData about) throws SQLException {
        show(about.getSchemas(null, "archive"));
        show(about.getTables(null, "public", "%", null));
        show(about.getColumns(null, "public", "%s", "%"));
        for (String table : new String[] {"halls", "exhibits"}) {
            show(about.getPrimaryKeys(null, "public", table));
            show(about.getImportedKeys(null, "public", table));
            show(about.getExportedKeys(null, "public", table));
            show(about.getBestRowIdentifier(null, "public", table, 0, true));
            show(about.getTablePrivileges(null, "public", table));
            ResultSet indexes = about.getIndexInfo(null, "public", table, false, true);
            while (indexes.next()) {
                System.out.println(indexes.getString("INDEX_NAME") + " " + indexes.getString("COLUMN_NAME") + " "
                        + indexes.getString("ASC_OR_DESC") + " " + indexes.getString("FILTER_CONDITION"));
            }
        }
        show(about.getFunctions(null, "public", "%"));
        show(about.getFunctionColumns(null, "public", "entry_fee", "%"));
        show(about.getProcedures(null, "public", "%"));
        System.out.println(about.getSQLKeywords());
        System.out.println(about.getMaxColumnNameLength() + " " + about.getTypeInfo().next());
    }

    static void use(Connection db) throws SQLException {
        PreparedStatement find = db.prepareStatement("SELECT * FROM exhibits WHERE price > ? ORDER BY id");
        for (int run = 0; run < 7; run++) {
            find.setBigDecimal(1, BigDecimal.ONE);
            show(find.executeQuery());
        }
        ResultSetMetaData columns = find.getMetaData();
        for (int column = 1; column <= columns.getColumnCount(); column++) {
            System.out.println(columns.getTableName(column) + " " + columns.getColumnTypeName(column) + " "
                    + columns.isNullable(column) + " " + columns.isAutoIncrement(column));
        }
        db.setAutoCommit(false);
        PreparedStatement add = db.prepareStatement(
                "INSERT INTO halls (name, opened) VALUES (?, ?)", Statement.RETURN_GENERATED_KEYS);
        for (String name : new String[] {"a", "b"}) {
            add.setString(1, name);
            add.setDate(2, java.sql.Date.valueOf("2030-01-02"));
            add.addBatch();
        }
        System.out.println(Arrays.toString(add.executeBatch()));
        show(add.getGeneratedKeys());
        db.commit();
        db.setReadOnly(true);
        Statement walk = db.createStatement();
        walk.setFetchSize(2);
        show(walk.executeQuery("SELECT name FROM halls ORDER BY id"));
        try {
            walk.execute("DELETE FROM notes");
        } catch (SQLException refusal) {
            System.out.println(refusal.getSQLState());
        }
    }

    public static void main(String[] arguments) throws SQLException {
        String url = "jdbc:postgresql://%s:%s/%s"
                .formatted(System.getenv("PGHOST"), System.getenv("PGPORT"), System.getenv("PGDATABASE"));
        try (Connection db = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
            describe(db.getMetaData());
            use(db);
        }
    }
}
