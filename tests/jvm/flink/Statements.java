import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs its arguments as SQL in a Flink of its own, and prints the first column of the last as it streams. */
public class Statements {
  public static void main(String[] statements) {
    Configuration settings = new Configuration();
    for (String part : new String[] {
             "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host", "rest.bind-address"}) {
      settings.setString(part, "127.0.0.1");
    }
    settings.setString("parallelism.default", "1");
    TableEnvironment flink = TableEnvironment.create(settings);
    TableResult result = null;
    for (String statement : statements) result = flink.executeSql(statement);
    result.collect().forEachRemaining(row -> System.out.println(row.getField(0)));
  }
}
