package calve.client;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Base64;
import java.util.Map;
import java.util.UUID;

/** Events as JSON. What cannot be written exactly is an IllegalArgumentException. */
final class JsonWriter {
  private static final int DEPTH_MAX = 64;

  private final StringBuilder out = new StringBuilder();

  private JsonWriter() {}

  static String write(Map<String, ?> event) {
    JsonWriter writer = new JsonWriter();
    writer.value(event, 0);
    return writer.out.toString();
  }

  /** The same JSON on one line, with its line feed, in UTF-8. */
  static byte[] toLine(String json) {
    char[] text = (json.strip() + '\n').toCharArray();
    if (text[0] != '{')
      throw new IllegalArgumentException("an event is one JSON object");
    boolean isInString = false;
    boolean isEscaped = false;
    for (int at = 0; at < text.length - 1; at++) {
      if (text[at] == '\n' || text[at] == '\r') {
        if (isInString)
          throw new IllegalArgumentException("a JSON string must have its line ends escaped");
        text[at] = ' ';
      }
      if (text[at] == '"' && !isEscaped)
        isInString = !isInString;
      isEscaped = text[at] == '\\' && !isEscaped;
    }
    try {
      ByteBuffer bytes = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
      return Arrays.copyOf(bytes.array(), bytes.limit());
    } catch (CharacterCodingException broken) {
      throw new IllegalArgumentException("the event has half of a surrogate pair", broken);
    }
  }

  private void value(Object value, int depth) {
    if (depth > DEPTH_MAX)
      throw new IllegalArgumentException("the event nests more than " + DEPTH_MAX + " deep");
    if (value == null || value instanceof Boolean) {
      out.append(value);
    } else if (value instanceof Number number) {
      number(number);
    } else if (value instanceof Map<?, ?> map) {
      out.append('{');
      for (Map.Entry<?, ?> entry : map.entrySet()) {
        string(String.valueOf(entry.getKey()));
        out.append(':');
        value(entry.getValue(), depth + 1);
        out.append(',');
      }
      end('}');
    } else if (value instanceof Object[] array) {
      value(Arrays.asList(array), depth);
    } else if (value instanceof Iterable<?> items) {
      out.append('[');
      for (Object item : items) {
        value(item, depth + 1);
        out.append(',');
      }
      end(']');
    } else {
      string(textOf(value));
    }
  }

  private void end(char bracket) {
    if (out.charAt(out.length() - 1) == ',')
      out.setLength(out.length() - 1);
    out.append(bracket);
  }

  private void number(Number number) {
    if ((number instanceof Double || number instanceof Float) && !Double.isFinite(number.doubleValue())) {
      throw new IllegalArgumentException("JSON has no " + number + "; use null or a string");
    }
    out.append(number);
  }

  private static String textOf(Object value) {
    if (value instanceof CharSequence || value instanceof Character || value instanceof UUID
        || value instanceof LocalDate) {
      return value.toString();
    }
    if (value instanceof Enum<?> constant)
      return constant.name();
    if (value instanceof byte[] bytes)
      return Base64.getEncoder().encodeToString(bytes);
    if (value instanceof Instant time)
      return time.truncatedTo(ChronoUnit.MICROS).toString();
    if (value instanceof OffsetDateTime time)
      return textOf(time.toInstant());
    if (value instanceof ZonedDateTime time)
      return textOf(time.toInstant());
    if (value instanceof LocalDateTime time)
      return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time.truncatedTo(ChronoUnit.MICROS));
    if (value instanceof LocalTime time)
      return DateTimeFormatter.ISO_LOCAL_TIME.format(time.truncatedTo(ChronoUnit.MICROS));
    throw new IllegalArgumentException(
        "a " + value.getClass().getName() + " has no JSON form here; add the event as JSON text");
  }

  private void string(String text) {
    out.append('"');
    for (char letter : text.toCharArray()) {
      if (letter == '"' || letter == '\\')
        out.append('\\');
      if (letter < ' ') {
        out.append(String.format("\\u%04x", (int) letter));
      } else {
        out.append(letter);
      }
    }
    out.append('"');
  }
}
