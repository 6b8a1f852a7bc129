package calve.client;

import java.util.List;

/** The client has stopped, since a batch could not be delivered. No event that it held is lost. */
public final class CalveException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String[] inDoubt;
  private final String[] unsent;

  CalveException(String message, Throwable cause, List<String> inDoubt, List<String> unsent) {
    super(message, cause);
    this.inDoubt = inDoubt.toArray(String[] ::new);
    this.unsent = unsent.toArray(String[] ::new);
  }

  /** Events that got no answer. The table has either all of them or none. */
  public List<String> inDoubt() {
    return List.of(inDoubt);
  }

  /** Events that are certainly not in the table. */
  public List<String> unsent() {
    return List.of(unsent);
  }

  /** Each throw needs its own, or try-with-resources would have one suppress itself. */
  CalveException again() {
    return new CalveException(getMessage(), getCause(), inDoubt(), unsent());
  }
}
