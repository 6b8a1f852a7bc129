package calve.client;

/**
 * An event that did not become a row.
 *
 * @param code as the table's dead letters have it, such as {@code type_mismatch}
 */
public record Rejection(String event, String code, String message) {}
