#include "service/config.h"

#include "base/testing/support.h"
#include "service/definitions.h"

namespace calve::service {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;

constexpr const char* one_cluster = "kafka:\n  main:\n    brokers: localhost:9092\n";

Result<Config> parse(const std::string& text) { return parse_config(text, "/etc/calve/calve.yaml"); }

TEST(Config, GlueTablesAreFreshToAMinuteUnlessItSays) {
  const auto freshness = [](const std::string& more) {
    return must(parse(one_cluster + more +
                      "tables: {a: {topic: a}}\ncatalog: {type: glue, region: eu-west-1}\n"))
        .clusters.at("main")
        .tables[0]
        .freshness;
  };
  EXPECT_EQ(freshness(""), 60s);
  EXPECT_EQ(freshness("defaults: {keep_raw: true}\n"), 60s);
  EXPECT_EQ(freshness("defaults: {freshness: 20s}\n"), 20s);
}

TEST(Config, TakesAddressesAsOtherToolsWriteThem) {
  const Config config =
      must(parse("warehouse: s3a://lake/a/\nlisten: off\ncatalog: {type: postgres, url: "
                 "'jdbc:postgresql://db/lake'}\n"));
  EXPECT_EQ(config.warehouse, "s3a://lake/a");
  EXPECT_EQ(config.catalog.postgres.url, "postgresql://db/lake");
  EXPECT_FALSE(config.listen.endpoint);
  EXPECT_EQ(must(parse("catalog: {type: REST, url: 'https://c/api/v1/'}\n")).catalog.rest.url,
            "https://c/api");
}

TEST(Config, TablesInheritDefaultsAndMerges) {
  const Config config = must(parse(std::string(one_cluster) + R"(
warehouse: ./lake
memory_limit: 1 GiB
defaults: {freshness: 30s, dead_letter_limit: 10%}
tables:
  shop.a: &a
    topic: [x, y]
    partition_by: [day(t), bucket(16, id)]
    columns:
      t: epoch_millis
      geo: {lat: float}
  b:
    <<: *a
    freshness: ${CALVE_TEST_UNSET:-2s}
    start: 2026-01-05T00:00:00Z
)"));
  EXPECT_EQ(config.warehouse, "file:///etc/calve/lake");
  EXPECT_EQ(config.memory_limit, 1_GiB);
  const auto& tables = config.clusters.at("main").tables;
  ASSERT_EQ(tables.size(), 2U);
  EXPECT_EQ(tables[0].freshness, 30s);
  EXPECT_EQ(tables[0].dead_letters_max, 100);
  EXPECT_EQ(to_string(tables[0].partition_by->at(1)), "bucket(16, id)");
  EXPECT_EQ(format_as(tables[1].name), "default.b");
  EXPECT_EQ(tables[1].freshness, 2s);
  EXPECT_EQ(tables[1].topics, (std::vector<std::string>{"x", "y"}));
  EXPECT_EQ(tables[1].shaping.declared.at(1).children.at(0).key, "lat");
  EXPECT_EQ(tables[1].start.kind, ingest::Start::Kind::time);
}

TEST(Config, MaintenanceCoversDeadLettersArchivesAndOthersTables) {
  const Config config = must(parse(std::string(one_cluster) + R"(
defaults: {retention: 1000d, maintenance: {history: 2d}}
tables:
  shop.a:
    topic: x
    sort_by: [truncate(4, code) DESC nulls first, id]
    archive: {after: 30d, location: cold}
    maintenance: {grace: 5m, target_file_size: 1MiB}
  theirs: {retention: none, maintenance: off}
)"));
  std::vector<std::string> names;
  names.reserve(config.maintained.size());
  for (const maintain::Options& table : config.maintained) names.push_back(format_as(table.name));
  ASSERT_EQ(names, (std::vector<std::string>{"shop.a", "shop.a_dlq", "shop.a_archive", "default.theirs"}));
  const maintain::Options& fed = config.maintained[0];
  EXPECT_EQ(fed.settings, (maintain::Settings{.history = 48h, .grace = 5min}));
  EXPECT_EQ(fed.properties.at("write.target-file-size-bytes"), "1048576");
  EXPECT_EQ(to_string(fed.sort_by->at(0).value), "truncate(4, code)");
  EXPECT_EQ(fed.sort_by->at(0).direction, (iceberg::SortDirection{true, true}));
  EXPECT_EQ(fed.archive->location, "file:///etc/calve/cold");
  EXPECT_EQ(config.maintained[1].retention->age, 24'000h);
  EXPECT_EQ(config.maintained[2].retention->age, 24'000h);
  EXPECT_FALSE(config.maintained[3].retention || config.maintained[3].runs_in_background);
  EXPECT_EQ(config.clusters.at("main").tables.size(), 1);
}

TEST(Config, OverridesChangeOneTableOfARoute) {
  const Config config = must(parse(std::string(one_cluster) + R"(
routes:
  shop.events:
    topic: events
    by: {field: meta.kind}
    freshness: 5s
    overrides:
      events_click: {freshness: 1s}
)"));
  const ingest::RouteOptions& route = *config.routes.at(0).options;
  EXPECT_EQ(route.rule.name, "meta.kind");
  EXPECT_EQ(route.rule.table.text(), "shop.events_{value}");
  EXPECT_EQ(route.options_for({"shop", "events_click"}, {"events"}).freshness, 1s);
  EXPECT_EQ(route.options_for({"shop", "events_view"}, {"events"}).freshness, 5s);
}

TEST(Config, RefusesTextOnWhichTheYamlParserStalls) {
  for (const char* text :
       {",", ",tables:\n  t: {topic: a}\n", "{warehouse: a},", "a: b\n---\n, c", "[a], [b]"}) {
    EXPECT_THAT(parse(text), FailsWith(ErrorKind::invalid, "not valid YAML: a stray comma")) << text;
  }
}

TEST(Config, ReadsFilesAsEditorsSaveThem) {
  const std::string plain = std::string(one_cluster) + "tables:\n  t:\n    topic: clicks\n";
  std::string windows = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  std::string old_mac;
  for (const char character : plain) {
    windows += character == '\n' ? " \r\n" : std::string(1, character);
    utf16 += {character, '\0'};
    old_mac += character == '\n' ? '\r' : character;
  }
  for (const std::string& text : {windows, utf16, old_mac, "---\n" + plain + "---\n"}) {
    EXPECT_EQ(must(parse(text)).clusters.at("main").tables.at(0).topics.at(0), "clicks");
  }
}

TEST(Config, NamesTheLineAndTheRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"tables:\n  t:\n    topic: a\n    freshnes: 1s\n",
       "calve.yaml:7: tables.t.freshnes: unknown key; did you mean 'freshness'?"},
      {"tables:\n  t:\n    topic: a\n    freshness: 10\n",
       "calve.yaml:7: tables.t.freshness: '10' is not a duration"},
      {"tables:\n  t:\n    topic: a\n    topic: b\n", "calve.yaml:7: tables.t.topic: this key appears twice"},
      {"tables:\n  t:\n    topic: a\n    mode: merge\n", "not one of append, upsert and debezium"},
      {"tables:\n  t: {topic: a, key: id}\n", "this is for 'mode: upsert' or 'mode: debezium'"},
      {"tables:\n  t: {topic: a, mode: debezium, order_by: n}\n", "this is for 'mode: upsert'"},
      {"tables:\n  t: {topic: a, mode: upsert, dedupe: {window: 1h}}\n", "this is for 'mode: append'"},
      {"tables:\n  t: {topic: a, mode: upsert, soft_delete: true}\n", "did you mean 'soft_deletes'?"},
      {"tables:\n  t: {topic: a, mode: upsert, key: [id, ID]}\n", "appears twice"},
      {"tables:\n  t: {topic: a, mode: upsert, delete_when: op=d}\n", "write it like"},
      {"tables:\n  t: {topic: a, mode: upsert, archive: 1d}\n", "archive"},
      {"tables:\n  t: {topic: a, dedupe: {key: id}}\n", "'window' is missing"},
      {"tables:\n  t: {topic: a, format_version: 4}\n", "format_version"},
      {"tables:\n  t: {topic: a, mode: debezium, history: true}\n  t_history: {topic: b}\n", "t_history"},
      {"tables:\n  t:\n    topic: a\n    publish: [hudi]\n", "delta"},
      {"tables:\n  t: {topic: a, retention: 6M}\n", "could mean minutes or months"},
      {"tables:\n  t: {topic: a, maintenance: {history: 6M}}\n", "could mean minutes or months"},
      {"tables:\n  t: {topic: a, maintenance: {keep_tags: 3m}}\n", "could mean minutes or months"},
      {"tables:\n  t: {topic: a, retention: {column: at}}\n", "'age' is missing"},
      {"tables:\n  t: {topic: a, retention: 7d, archive: 30d}\n", "before 'archive' moves them"},
      {"tables:\n  t: {topic: a, archive: {after: 1d, table: t}}\n", "already the name of another table"},
      {"tables:\n  t: {topic: a, sort_by: [x, x desc]}\n", "x appears twice"},
      {"tables:\n  t: {topic: a, maintenance: {histroy: 1d}}\n", "did you mean 'history'?"},
      {"tables:\n  t: {topic: a, maintenance: {max_snapshots: 0}}\n", "at least 1"},
      {"tables:\n  t: {start: latest, maintenance: true}\n", "'topic' is missing"},
      {"tables:\n  t:\n    topic: ^a.*\n", "not a topic's name"},
      {"tables:\n  t:\n    topic: ${CALVE_TEST_UNSET}\n", "CALVE_TEST_UNSET is not set"},
      {"tables:\n  t: {topic: a, cluster: mian}\n", "did you mean 'main'?"},
      {"tables:\n  t: {topic: a}\n  t_dlq: {topic: a}\n",
       "calve.yaml:6: tables.t_dlq: names that end in _dlq"},
      {"tables:\n  t: {topic: a}\n  default.T: {topic: a}\n", "already the name of another table"},
      {"tables:\n  t: {topic: a, columns: {geo.city: string}}\n", "a dot"},
      {"tables:\n  t: {topic: a, columns: {price: decimal(12,2)}}\n", "in quotes"},
      {"tables:\n  t: {topic: a, partition_by: [day(t), hour(t)]}\n", "keep one"},
      {"tables:\n  t: {topic: a, properties: {write.parquet.compression-codec: foo}}\n", "calve.yaml:5"},
      {"tables:\n  ../t: {topic: a}\n", "calve.yaml:5"},
      {"tables:\n  t: {mode: upsert}\n", "'topic' is missing"},
      {"tables:\n\tt: {topic: a}\n", "not tabs"},
      {"tables:\n  t: &t\n    topic: a\n    columns: *t\n", "tables.t.columns"},
      {"    properties: {enable.auto.commit: true}\n",
       "calve.yaml:4: kafka.main.properties.enable.auto.commit"},
      {"routes:\n  r: {topic: a}\n", "either 'topic_pattern'"},
      {"routes:\n  r: {topic: a, by: kind}\n", "write 'by: {field: NAME}'"},
      {"routes:\n  r: {topic: a, by: record_type, table: shop.t}\n", "it needs {value}"},
      {"routes:\n  r: {topic: a, by: record_type, max_tables: 0}\n", "from 1 to 1000"},
      {"routes:\n  r: {topic: a, by: record_type, overrides: {other: {}}}\n", "never has this one"},
      {"routes:\n  r: {topic: a, by: record_type, overrides: {r_a: {topic: b}}}\n", "cannot be overridden"},
      {"routes:\n  r: {topic_pattern: 'a('}\n", "calve.yaml:5: routes.r.topic_pattern"},
      {"    registry: {url: 'http://r', username: u, token: t}\n", "give only one of"},
      {"    registry: {url: 'http://r', headers: {a: \"b\\nc\"}}\n", "line break"},
      {"    registry: {context: staging}\n", "'url' is missing"},
      {"memory_limit: 512\n", "at least 128MiB"},
      {"warehouse: hdfs://host/lake\n", "neither a local file nor in s3://"},
      {"warehouse: s3://bucket/a/../b\n", "has no '..'"},
      {"warehouse: abfss://container/lake\n", "CONTAINER@ACCOUNT"},
      {"catalog: {type: hive}\n", "postgres"},
      {"catalog: {type: postgres}\n", "'url' is missing"},
      {"catalog: {type: postgres, url: 'postgresql://me:p@ss@host/db'}\n", "the password under 'password'"},
      {"catalog: {type: rest, url: 'http://c', token: t, oauth: {client_id: a}}\n", "only one of"},
      {"catalog: {type: rest, url: 'http://c', keep_dropped: 1d}\n", "keep_dropped"},
      {"catalog: {type: glue, region: eu-west-1, requests_per_second: 0}\n", "from 0.1"},
      {"storage: {s3: {access_key_id: a}}\n", "both"},
      {"storage: {s3: {encryption: s3, kms_key: k}}\n", "needs 'encryption: kms'"},
      {"listen: localhost\n", "not an address"},
      {"tls: {key_password: x}\n", "'certificate_file'"},
      {"access: {oidc: {issuer: 'http://example.com'}}\n", "https://"},
      {"access: {oidc: {issuer: 'https://i', audience: a, grants: {me: shop}}}\n", "not a grant"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(parse(one_cluster + text), FailsWith(ErrorKind::invalid, message));
  }
}

TEST(Config, DefinitionsThatDoNotSuitAreLeftOutAndSpoilNoOther) {
  control::Directives::Definitions definitions;
  std::set<std::string> suitable;
  for (int number = 0; number < 20; ++number) {
    const std::string name = fmt::format("shop.t{}", number);
    const bool suits = number % 7 > 1;
    // The second is refused only after its table has been added, as there is no cluster.
    definitions[name].text = suits ? "freshness: 1s" : "topic: clicks";
    if (suits) suitable.insert({name, name + "_dlq"});
  }
  const Config config = with_definitions(must(parse_config("", "/etc/calve.yaml")), definitions);
  std::set<std::string> maintained;
  for (const maintain::Options& table : config.maintained) maintained.insert(format_as(table.name));
  EXPECT_EQ(maintained, suitable);
  ASSERT_EQ(config.definitions.size(), 20);
  for (const auto& [name, taken] : config.definitions)
    EXPECT_EQ(taken.has_value(), suitable.contains(format_as(name)));
}

TEST(Config, FlagsAloneDefineTables) {
  const Config config = must(load_config({.file = "/dev/null",
                                          .brokers = "a:1, b:2",
                                          .properties = {"group.id=g", "sasl.password=secret"},
                                          .topics = {"pg.orders"}}));
  const ClusterConfig& main = config.clusters.at("main");
  EXPECT_EQ(main.brokers, "a:1,b:2");
  EXPECT_EQ(main.group, "g");
  EXPECT_EQ(format_as(main.tables.at(0).name), "default.pg_orders");
  EXPECT_EQ(main.tables[0].command_flags,
            " -c /dev/null --brokers 'a:1, b:2' -X group.id=... -X sasl.password=...");
}

}  // namespace
}  // namespace calve::service
