import java.io.PrintWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.CatalogTests;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.view.ViewCatalogTests;
import org.junit.jupiter.api.BeforeEach;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs Iceberg's own tests of a catalog against the REST catalog at the address given. */
public class Conformance {
  static String address;
  static RESTCatalog shared;

  static RESTCatalog connect(String name, Map<String, String> more) {
    // The tests expect a client with these defaults and overrides.
    Map<String, String> settings = new HashMap<>(more);
    settings.put("uri", address);
    for (String key : List.of("default-key1", "default-key2"))
      settings.put("table-default." + key, "catalog-" + key);
    settings.put("table-default.override-key3", "catalog-default-key3");
    for (String key : List.of("override-key3", "override-key4"))
      settings.put("table-override." + key, "catalog-" + key);
    for (String key : List.of("key1", "key2", "key3"))
      settings.put("view-default." + key, "catalog-default-" + key);
    for (String key : List.of("key3", "key4"))
      settings.put("view-override." + key, "catalog-override-" + key);
    RESTCatalog catalog = new RESTCatalog();
    catalog.setConf(new Configuration());
    catalog.initialize(name, settings);
    return catalog;
  }

  static void empty(Namespace space) {
    shared.listNamespaces(space).forEach(Conformance::empty);
    if (space.isEmpty())
      return;
    shared.listTables(space).forEach(table -> shared.dropTable(table, false));
    shared.listViews(space).forEach(shared::dropView);
    shared.dropNamespace(space);
  }

  static class Tables extends CatalogTests<RESTCatalog> {
    @BeforeEach
    void start() {
      empty(Namespace.empty());
    }
    @Override
    protected RESTCatalog catalog() {
      return shared;
    }
    @Override
    protected RESTCatalog initCatalog(String name, Map<String, String> more) {
      return connect(name, more);
    }
    @Override
    protected boolean supportsNestedNamespaces() {
      return true;
    }
    @Override
    protected boolean requiresNamespaceCreate() {
      return true;
    }
    @Override
    protected boolean supportsServerSideRetry() {
      return true;
    }
    @Override
    protected boolean supportsVariant() {
      return true;
    }
    // The standard SQL layout joins a namespace's levels with dots.
    @Override
    protected boolean supportsNamesWithDot() {
      return false;
    }
    @Override
    protected String baseTableLocation(org.apache.iceberg.catalog.TableIdentifier table) {
      return "file:" + System.getProperty("java.io.tmpdir") + "/" + table.namespace() + "/" + table.name();
    }
  }

  static class Views extends ViewCatalogTests<RESTCatalog> {
    @BeforeEach
    void start() {
      empty(Namespace.empty());
    }
    @Override
    protected RESTCatalog catalog() {
      return shared;
    }
    @Override
    protected RESTCatalog tableCatalog() {
      return shared;
    }
    @Override
    protected boolean requiresNamespaceCreate() {
      return true;
    }
    @Override
    protected boolean supportsServerSideRetry() {
      return true;
    }
  }

  public static void main(String[] arguments) {
    address = arguments[0];
    shared = connect("calve", Map.of());
    var request = LauncherDiscoveryRequestBuilder.request().selectors(
        DiscoverySelectors.selectClass(Tables.class), DiscoverySelectors.selectClass(Views.class));
    var listener = new SummaryGeneratingListener();
    LauncherFactory.create().execute(request.build(), listener);
    var out = new PrintWriter(System.out, true);
    listener.getSummary().printFailuresTo(out, 6);
    listener.getSummary().printTo(out);
    System.exit(listener.getSummary().getTotalFailureCount() == 0 ? 0 : 1);
  }
}
