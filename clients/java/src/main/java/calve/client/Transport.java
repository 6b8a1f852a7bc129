package calve.client;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpConnectTimeoutException;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.zip.Deflater;
import java.util.zip.GZIPOutputStream;
import javax.net.ssl.SSLHandshakeException;

/** Delivers one batch at a time, retrying as long as that is allowed and may help. */
final class Transport {
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(90);
  private static final long PAUSE_MILLIS_MAX = 5_000;

  record Receipt(long rejectedCount, List<Rejection> rejections) {}

  static final class Undelivered extends Exception {
    private static final long serialVersionUID = 1;
    final boolean mayBeCommitted;

    Undelivered(String message, boolean mayBeCommitted) {
      super(message);
      this.mayBeCommitted = mayBeCommitted;
    }
  }

  private final HttpClient http;
  private final List<URI> targets;
  private final String key;
  private final Duration retryFor;
  private int current;

  Transport(HttpClient http, List<URI> urls, String table, String key, Duration retryFor) {
    this.http = http != null ? http
                             : HttpClient.newBuilder()
                                   .version(HttpClient.Version.HTTP_1_1)
                                   .connectTimeout(Duration.ofSeconds(5))
                                   .build();
    this.targets =
        urls.stream().map(url -> URI.create(url + "/api/v1/tables/" + table + "/records")).toList();
    this.key = key;
    this.retryFor = retryFor;
  }

  Receipt deliver(Batch batch) throws Undelivered, InterruptedException {
    byte[] body = gzip(batch.body());
    long began = System.nanoTime();
    boolean mayBeCommitted = false;
    for (long pause = 50;; pause = Math.min(pause * 2, PAUSE_MILLIS_MAX)) {
      String trouble;
      long askedMillis = 0;
      try {
        HttpResponse<String> response = http.send(request(batch, body), HttpResponse.BodyHandlers.ofString());
        int status = response.statusCode();
        Map<?, ?> answer = JsonReader.objectOrEmpty(response.body());
        if (status == 200 && answer.get("errors") instanceof List<?> errors)
          return receipt(batch, answer, errors);
        Map<?, ?> error = answer.get("error") instanceof Map < ?,
                  ? > found ? found : Map.of("message", "it is not Calve's answer");
        if ("MalformedRecordsException".equals(error.get("type")))
          return allMalformed(batch);
        trouble = "status " + status + ": " + error.get("message");
        if (status < 500 && status != 408 && status != 429)
          throw new Undelivered(targets.get(current) + ": " + trouble, mayBeCommitted);
        mayBeCommitted |= status >= 500;
        askedMillis = response.headers()
                          .firstValue("Retry-After")
                          .filter(text -> text.matches("\\d{1,2}"))
                          .map(Long::parseLong)
                          .orElse(0L)
            * 1000;
      } catch (ConnectException | HttpConnectTimeoutException | SSLHandshakeException unreached) {
        trouble = "cannot connect: " + unreached;
      } catch (IOException unanswered) {
        trouble = "no answer: " + unanswered;
        mayBeCommitted = true;
      }
      long waitMillis = askedMillis + ThreadLocalRandom.current().nextLong(pause / 2, pause);
      if (System.nanoTime() - began < retryFor.toNanos())
        Thread.sleep(waitMillis);
      if (System.nanoTime() - began >= retryFor.toNanos()) {
        throw new Undelivered(
            targets.get(current) + ": given up after " + retryFor.toSeconds() + " s: " + trouble,
            mayBeCommitted);
      }
      current = (current + 1) % targets.size();
    }
  }

  private HttpRequest request(Batch batch, byte[] body) {
    HttpRequest.Builder request = HttpRequest.newBuilder(targets.get(current))
                                      .timeout(ANSWER_TIMEOUT)
                                      .header("Content-Type", "application/x-ndjson")
                                      .header("Content-Encoding", "gzip")
                                      .header("Idempotency-Key", batch.idempotencyKey)
                                      .POST(HttpRequest.BodyPublishers.ofByteArray(body));
    if (key != null)
      request.header("Authorization", "Bearer " + key);
    return request.build();
  }

  private static Receipt receipt(Batch batch, Map<?, ?> answer, List<?> errors) {
    List<String> events = errors.isEmpty() ? List.of() : batch.events();
    List<Rejection> rejections = new ArrayList<>();
    for (Object each : errors) {
      Map<?, ?> error = (Map<?, ?>) each;
      rejections.add(new Rejection(events.get(((Number) error.get("line")).intValue() - 1),
          (String) error.get("code"), (String) error.get("message")));
    }
    return new Receipt(((Number) answer.get("dead_letters")).longValue(), rejections);
  }

  private static Receipt allMalformed(Batch batch) {
    return new Receipt(batch.size(),
        batch.events()
            .stream()
            .map(event -> new Rejection(event, "malformed_json", "it is not a JSON object"))
            .toList());
  }

  private static byte[] gzip(byte[] bytes) {
    ByteArrayOutputStream compressed = new ByteArrayOutputStream();
    try (GZIPOutputStream stream = new FastGzip(compressed)) {
      stream.write(bytes);
    } catch (IOException impossible) {
      throw new UncheckedIOException(impossible);
    }
    return compressed.toByteArray();
  }

  private static final class FastGzip extends GZIPOutputStream {
    FastGzip(ByteArrayOutputStream into) throws IOException {
      super(into, 1 << 16);
      def.setLevel(Deflater.BEST_SPEED);
    }
  }
}
