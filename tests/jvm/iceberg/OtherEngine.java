import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.SingleValueParser;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.jdbc.JdbcCatalog;

/**
 * Iceberg's reference implementation as a second reader and writer of Calve's tables. Answers each
 * line of JSON on standard input with one line; see tests/harness/java.py.
 */
final class OtherEngine {
  private OtherEngine() {}

  public static void main(String[] args) throws IOException {
    var json = new ObjectMapper();
    var hadoop = new Configuration();
    // Unlike the default, this leaves no checksum files in the warehouse.
    hadoop.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null;) {
      Object reply;
      try (var catalog = new JdbcCatalog()) {
        JsonNode request = json.readTree(line);
        String warehouse = request.get("warehouse").asText();
        String uri = "jdbc:sqlite:" + warehouse + "/catalog.db?busy_timeout=30000";
        catalog.setConf(hadoop);
        catalog.initialize("calve", Map.of("uri", uri, "warehouse", "file://" + warehouse));
        Table table = catalog.loadTable(TableIdentifier.parse(request.get("table").asText()));
        reply = new Object[] {"ok", perform(table, request)};
      } catch (Exception | LinkageError failure) {
        var trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        reply = new Object[] {"failed", trace.toString()};
      }
      System.out.write(json.writeValueAsBytes(reply));
      System.out.println();
    }
  }

  private static Object perform(Table table, JsonNode request) throws IOException {
    Expression where =
        request.hasNonNull("where") ? filter(table, request.get("where")) : Expressions.alwaysTrue();
    String command = request.get("command").asText();
    switch (command) {
      case "rows" -> {
        return TaggedJson.encode(Reading.rows(table, where));
      }
      case "count_files" -> {
        return Reading.tasks(table, where).size();
      }
      case "misplaced_rows" -> {
        return Reading.misplacedRows(table);
      }
      case "append_copies" ->
        Writing.appendCopies(table, where, request.get("column").asText(), request.get("value").asLong());
      case "delete_by_position" ->
        Writing.deleteByPosition(
            table, where, request.path("snapshot").asLong(table.currentSnapshot().snapshotId()));
      case "delete_by_equality" ->
        Writing.deleteByEquality(table, request.get("column").asText(), request.get("value").asLong());
      case "rewrite" -> Writing.rewrite(table);
      case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
      case "roll_back" -> table.manageSnapshots().rollbackTo(request.get("snapshot").asLong()).commit();
      case "cherry_pick" -> table.manageSnapshots().cherrypick(request.get("snapshot").asLong()).commit();
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
    return null;
  }

  /** From [column, operator, value], with the value in the specification's JSON form. */
  private static Expression filter(Table table, JsonNode filter) {
    String column = filter.get(0).asText();
    Object value = SingleValueParser.fromJson(table.schema().findType(column), filter.get(2));
    return switch (filter.get(1).asText()) {
      case "==" -> value == null ? Expressions.isNull(column) : Expressions.equal(column, value);
      // Java alone sorts null below every value.
      case "<" -> Expressions.and(Expressions.notNull(column), Expressions.lessThan(column, value));
      case ">" -> Expressions.greaterThan(column, value);
      default -> throw new IllegalArgumentException("unknown operator in " + filter);
    };
  }
}
