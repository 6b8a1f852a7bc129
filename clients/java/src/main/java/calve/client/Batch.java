package calve.client;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;

/** The events of one request, as JSON Lines, and the key under which every attempt sends them. */
final class Batch {
  final String idempotencyKey = UUID.randomUUID().toString();

  private final long begunNanos = System.nanoTime();
  private final ByteArrayOutputStream lines = new ByteArrayOutputStream();
  private int size;

  void add(byte[] line) {
    lines.writeBytes(line);
    size++;
  }

  int size() {
    return size;
  }

  int bytes() {
    return lines.size();
  }

  long ageNanos() {
    return System.nanoTime() - begunNanos;
  }

  byte[] body() {
    return lines.toByteArray();
  }

  List<String> events() {
    return lines.toString(StandardCharsets.UTF_8).lines().toList();
  }
}
