import calve.client.CalveClient;
import calve.client.CalveException;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;

/** Sender SCENARIO TABLE KEY URL...: uses the client as a program would, and prints what it is told. */
public final class Sender {
  public static void main(String[] arguments) throws Exception {
    CalveClient.Builder builder =
        CalveClient.builder(arguments[3], arguments[1])
            .onRejected(each -> System.out.println("rejected " + each.code() + " " + each.event()));
    for (String url : List.of(arguments).subList(4, arguments.length)) builder.alsoUrl(url);
    if (!arguments[2].isEmpty())
      builder.key(arguments[2]);
    switch (arguments[0]) {
      case "values" -> values(builder.build());
      case "stream" -> stream(builder.batchBytes(2000).bufferBytes(8000).build());
      default -> refused(builder.batchBytes(1).retryFor(Duration.ofSeconds(1)).build());
    }
  }

  private static void values(CalveClient client) {
    try (client) {
      client.add(Map.of("id", 1, "text", "a \"b\"\n\\ \u00e9\ud83d\ude00", "at",
          Instant.parse("2026-01-05T09:30:00.123456789Z"), "big", new BigInteger("18446744073709551615"),
          "tags", List.of("x", "y"), "geo", Map.of("lat", 1.5)));
      client.add("{\n  \"id\": 2,\r\n  \"text\": \"\\\\\"\n}");
      client.add("{\"id\": 3");
      client.flush();
      client.add("{oops}");
    }
    System.out.println("in all " + client.rejectedCount());
  }

  /** Until its input ends. */
  private static void stream(CalveClient client) throws Exception {
    Thread input = new Thread(() -> new java.util.Scanner(System.in).hasNext());
    input.start();
    int count = 0;
    try (client) {
      while (input.isAlive()) client.add(Map.of("client", "java", "id", count++));
    }
    System.out.println(count);
  }

  private static void refused(CalveClient client) {
    int added = 0;
    try (client) {
      for (; added < 3; added++) client.add(Map.of("id", added));
    } catch (CalveException stopped) {
      System.out.println(stopped.getMessage());
      System.out.println(
          "in doubt " + stopped.inDoubt().size() + ", not sent " + (stopped.unsent().size() + 3 - added));
    }
  }
}
