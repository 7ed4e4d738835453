import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Properties;

/**
 * A node in Java, through the JDBC driver org.xerial:sqlite-jdbc.
 * Usage: Example LIBRARY DB join TICKET | LIBRARY DB run SQL... | LIBRARY DB sync
 */
public final class Example {
    public static void main(String[] args) throws SQLException {
        try (Connection db = open(args[0], args[1])) {
            try {
                run(db, args[2], List.of(args).subList(3, args.length));
            } catch (SQLException error) {
                if (!error.getMessage().contains("satchel: offline:")) {
                    throw error;
                }
                System.out.println("offline, pending: " + select(db, "satchel_status() ->> 'pending'"));
            }
        }
    }

    /** Opens a database, and loads Satchel into the connection. */
    static Connection open(String library, String path) throws SQLException {
        Properties options = new Properties();
        options.setProperty("enable_load_extension", "true");
        options.setProperty("foreign_keys", "true");
        options.setProperty("busy_timeout", "60000");
        options.setProperty("transaction_mode", "IMMEDIATE");
        Connection db = DriverManager.getConnection("jdbc:sqlite:" + path, options);
        select(db, "load_extension(?)", library);
        return db;
    }

    static void run(Connection db, String command, List<String> args) throws SQLException {
        switch (command) {
            case "join" -> System.out.println(select(db, "satchel_join(?) ->> 'node'", args.get(0)));
            case "run" -> {
                try (Statement statement = db.createStatement()) {
                    for (String sql : args) {
                        statement.execute(sql); // Each commit reaches the hub as a transaction of its own.
                    }
                }
            }
            default -> System.out.println(select(db, "satchel_sync(?) ->> 'rejects'", "{\"wait\": true}"));
        }
    }

    /** Returns the value of an expression. */
    static String select(Connection db, String expression, String... parameters) throws SQLException {
        try (PreparedStatement query = db.prepareStatement("SELECT " + expression)) {
            for (int i = 0; i < parameters.length; i++) {
                query.setString(i + 1, parameters[i]);
            }
            try (ResultSet rows = query.executeQuery()) {
                rows.next();
                return rows.getString(1);
            }
        }
    }
}
