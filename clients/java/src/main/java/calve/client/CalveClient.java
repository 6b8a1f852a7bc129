package calve.client;

import java.net.URI;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/**
 * Sends events to one table, in order and exactly once. It batches them, and retries each batch under an
 * idempotency key of its own. Thread-safe.
 *
 * <p>An event is safe only once {@link #flush} or {@link #close} has returned. If a batch cannot be
 * delivered, the client stops, and every call throws a {@link CalveException} that holds the events in hand.
 */
public final class CalveClient implements AutoCloseable {
  private static final int EVENT_BYTES_MAX = 8 << 20;
  private static final int BATCH_EVENTS_MAX = 50_000;

  private final Transport transport;
  private final int batchBytes;
  private final long bufferBytes;
  private final long lingerNanos;
  private final Consumer<Rejection> onRejected;
  private final Thread sender;

  // Guarded by `lock`. The first batch may be on its way, and the last may be open.
  private final Object lock = new Object();
  private final Deque<Batch> batches = new ArrayDeque<>();
  private Batch open;
  private long heldBytes;
  private long added;
  private long answered;
  private long rejected;
  private boolean isClosed;
  private CalveException failure;

  /** @param url a worker's address, such as {@code http://localhost:8181} */
  public static Builder builder(String url, String table) {
    return new Builder(url, table);
  }

  private CalveClient(Builder settings) {
    transport = new Transport(settings.http, settings.urls, settings.table, settings.key, settings.retryFor);
    batchBytes = settings.batchBytes;
    bufferBytes = settings.bufferBytes;
    lingerNanos = settings.linger.toNanos();
    onRejected = settings.onRejected;
    sender = new Thread(this::sendAll, "calve-client " + settings.table);
    sender.setDaemon(true);
    sender.start();
  }

  /**
   * Adds an event of strings, numbers, booleans, times, maps and lists. Times are cut to microseconds, and
   * bytes go as Base64.
   */
  public void add(Map<String, ?> event) {
    add(JsonWriter.write(event));
  }

  /** Adds one JSON object. It waits while the buffer is full. */
  public void add(String json) {
    byte[] line = JsonWriter.toLine(json);
    if (line.length > EVENT_BYTES_MAX) {
      throw new IllegalArgumentException("the event has " + line.length + " bytes, and may have 8 MiB");
    }
    synchronized (lock) {
      while (failure == null && !isClosed && heldBytes > 0 && heldBytes + line.length > bufferBytes) {
        seal();
        await();
      }
      throwIfFailed();
      if (isClosed)
        throw new IllegalStateException("the client is closed");
      if (open == null) {
        batches.add(open = new Batch());
        lock.notifyAll();
      }
      open.add(line);
      heldBytes += line.length;
      added++;
      if (open.bytes() >= batchBytes || open.size() == BATCH_EVENTS_MAX)
        seal();
    }
  }

  /** Returns once every event that was added before is committed, or has been reported as rejected. */
  public void flush() {
    synchronized (lock) {
      seal();
      for (long wanted = added; failure == null && answered < wanted;) await();
      throwIfFailed();
    }
  }

  /** How many events Calve has rejected so far. */
  public long rejectedCount() {
    synchronized (lock) {
      return rejected;
    }
  }

  /** Flushes, and takes no more events. */
  @Override
  public void close() {
    synchronized (lock) {
      isClosed = true;
      lock.notifyAll();
      flush();
    }
  }

  private void seal() {
    if (open != null)
      lock.notifyAll();
    open = null;
  }

  private void await() {
    if (Thread.currentThread() == sender)
      throw new IllegalStateException("onRejected must not wait for its client");
    try {
      lock.wait();
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("interrupted; the events in hand are still being sent", interruption);
    }
  }

  private void throwIfFailed() {
    if (failure != null)
      throw failure.again();
  }

  /** Null once the client is closed and all is sent. */
  private Batch nextBatch() throws InterruptedException {
    synchronized (lock) {
      while (batches.isEmpty() || batches.peek() == open) {
        if (open == null && isClosed)
          return null;
        long left = open == null ? Long.MAX_VALUE : lingerNanos - open.ageNanos();
        if (left > 0) {
          lock.wait(left / 1_000_000 + 1);
        } else {
          seal();
        }
      }
      return batches.peek();
    }
  }

  private void sendAll() {
    try {
      for (Batch batch = nextBatch(); batch != null; batch = nextBatch()) {
        Transport.Receipt receipt = transport.deliver(batch);
        receipt.rejections().forEach(this::report);
        synchronized (lock) {
          batches.remove();
          heldBytes -= batch.bytes();
          answered += batch.size();
          rejected += receipt.rejectedCount();
          lock.notifyAll();
        }
      }
    } catch (Transport.Undelivered undelivered) {
      fail(undelivered, undelivered.mayBeCommitted);
    } catch (InterruptedException | RuntimeException | Error unexpected) {
      fail(unexpected, true);
    }
  }

  private void report(Rejection rejection) {
    try {
      onRejected.accept(rejection);
    } catch (RuntimeException mistake) {
      logger().log(System.Logger.Level.WARNING, "onRejected has failed", mistake);
    }
  }

  private void fail(Throwable cause, boolean isFirstInDoubt) {
    synchronized (lock) {
      List<String> inDoubt = new ArrayList<>();
      List<String> unsent = new ArrayList<>();
      for (Batch batch : batches)
        (isFirstInDoubt && batch == batches.peek() ? inDoubt : unsent).addAll(batch.events());
      batches.clear();
      open = null;
      failure = new CalveException(cause.getMessage(), cause, inDoubt, unsent);
      lock.notifyAll();
    }
  }

  private static System.Logger logger() {
    return System.getLogger(CalveClient.class.getName());
  }

  /** The settings of a client. Each has a default. */
  public static final class Builder {
    private final List<URI> urls = new ArrayList<>();
    private final String table;
    private String key;
    private HttpClient http;
    private int batchBytes = 4 << 20;
    private long bufferBytes = 32 << 20;
    private Duration linger = Duration.ofSeconds(1);
    private Duration retryFor = Duration.ofMinutes(10);
    private Consumer<Rejection> onRejected = rejection
        -> logger().log(System.Logger.Level.WARNING, "Calve has rejected an event: {0}", rejection.message());

    private Builder(String url, String table) {
      require(table.matches("[\\w-]+(\\.[\\w-]+)*"), "a table's name is like shop.clicks");
      this.table = table;
      alsoUrl(url);
    }

    /** Another worker of the same warehouse, which is tried when one fails. */
    public Builder alsoUrl(String url) {
      require(url.matches("https?://.+"), "an address begins with http:// or https://");
      urls.add(URI.create(url.replaceAll("/+$", "")));
      return this;
    }

    /** {@code NAME:SECRET}, as {@code calve keys create} gives them, or a token. */
    public Builder key(String key) {
      require(key.strip().matches("[!-~]+"), "a key is NAME:SECRET, without blanks");
      this.key = key.strip();
      return this;
    }

    /** For other certificates or a proxy. */
    public Builder httpClient(HttpClient http) {
      this.http = Objects.requireNonNull(http);
      return this;
    }

    /** A batch is sent once it has this much. The default is 4 MiB. */
    public Builder batchBytes(int bytes) {
      require(bytes > 0 && bytes <= 7 << 20, "batchBytes must be from 1 to 7 MiB");
      batchBytes = bytes;
      return this;
    }

    /** Adding waits while this much is unanswered. The default is 32 MiB. */
    public Builder bufferBytes(long bytes) {
      require(bytes > 0, "bufferBytes must be positive");
      bufferBytes = bytes;
      return this;
    }

    /** A batch is sent once it is this old. The default is a second. */
    public Builder linger(Duration linger) {
      require(!linger.isNegative(), "linger must not be negative");
      this.linger = linger;
      return this;
    }

    /**
     * How long a batch is retried. The default is ten minutes; keep it below the table's idempotency_window.
     */
    public Builder retryFor(Duration retryFor) {
      require(!retryFor.isNegative(), "retryFor must not be negative");
      this.retryFor = retryFor;
      return this;
    }

    /** Called on the client's own thread, for up to 100 events of a batch. The default logs them. */
    public Builder onRejected(Consumer<Rejection> onRejected) {
      this.onRejected = Objects.requireNonNull(onRejected);
      return this;
    }

    public CalveClient build() {
      return new CalveClient(this);
    }

    private static void require(boolean holds, String rule) {
      if (!holds)
        throw new IllegalArgumentException(rule);
    }
  }
}
