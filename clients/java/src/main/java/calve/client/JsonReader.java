package calve.client;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Just enough to read Calve's answers, so that the client brings no library of its own into a program. */
final class JsonReader {
  private static final int DEPTH_MAX = 16;

  private final String text;
  private int at;

  private JsonReader(String text) {
    this.text = text;
  }

  /** Empty for anything but a JSON object, such as a proxy's page. */
  static Map<?, ?> objectOrEmpty(String text) {
    try {
      return new JsonReader(text).value(0) instanceof Map < ?, ? > object ? object : Map.of();
    } catch (IllegalArgumentException | IndexOutOfBoundsException notJson) {
      return Map.of();
    }
  }

  private Object value(int depth) {
    if (depth > DEPTH_MAX)
      throw new IllegalArgumentException();
    if (takes("{")) {
      Map<Object, Object> object = new HashMap<>();
      for (; !takes("}"); takes(",")) {
        Object name = value(depth + 1);
        takes(":");
        object.put(name, value(depth + 1));
      }
      return object;
    }
    if (takes("[")) {
      List<Object> array = new ArrayList<>();
      for (; !takes("]"); takes(",")) array.add(value(depth + 1));
      return array;
    }
    if (takes("\""))
      return restOfString();
    if (takes("null"))
      return null;
    if (takes("true"))
      return true;
    if (takes("false"))
      return false;
    int begin = at;
    while ("+-.eE0123456789".indexOf(text.charAt(at)) >= 0) at++;
    return new BigDecimal(text.substring(begin, at));
  }

  private String restOfString() {
    StringBuilder string = new StringBuilder();
    for (char letter = text.charAt(at++); letter != '"'; letter = text.charAt(at++)) {
      if (letter != '\\') {
        string.append(letter);
      } else if (text.charAt(at++) == 'u') {
        string.append((char) Integer.parseInt(text, at, at += 4, 16));
      } else {
        string.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at - 1))));
      }
    }
    return string.toString();
  }

  private boolean takes(String token) {
    while (Character.isWhitespace(text.charAt(at))) at++;
    boolean isNext = text.startsWith(token, at);
    if (isNext)
      at += token.length();
    return isNext;
  }
}
