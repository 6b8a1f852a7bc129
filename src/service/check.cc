#include "service/check.h"

#include "base/ranges.h"
#include "ingest/log_ends.h"
#include "ingest/offsets.h"
#include "ingest/sample.h"
#include "ingest/table_setup.h"
#include "service/connection_check.h"
#include "service/derived.h"
#include "service/maintenance.h"
#include "service/publication.h"
#include "service/refine_trial.h"
#include "service/routes.h"
#include "service/trial.h"
#include "service/upkeep.h"

namespace calve::service {
namespace {

Result<> check_new_table(const ingest::TableOptions& options, Notes& notes) {
  const shape::Shape declared = CALVE_TRY(ingest::plan_new_table(options));
  return options.publishes_delta ? check_delta_columns({.fields = declared.value.fields}, notes) : Result<>();
}

Result<> check_table(const ingest::TableOptions& options, ingest::Environment environment, bool has_kafka,
                     Notes& notes) {
  const auto claimed = CALVE_TRY(environment.control.claimed_uuid(format_as(options.name)));
  const Result<catalog::Table> table = environment.catalog.load(options.name);
  if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
  CALVE_TRY(ingest::check_table(options, table ? table->metadata.get() : nullptr, claimed));
  table::Progress progress;
  if (table) {
    progress = CALVE_TRY(table::read_progress(*table->metadata, environment.clock.now()));
    CALVE_TRY(note_setup(*table->metadata, options, notes));
    // Its credentials may be the catalog's, not those that the warehouse was tried with.
    if (!table->metadata_location.empty() && table->metadata->current_snapshot() != nullptr) {
      const auto opened = table->store->open(table->metadata->current_snapshot()->manifest_list);
      if (!opened && opened.error().is_transient()) return std::unexpected(opened.error());
    }
  } else {
    CALVE_TRY(check_new_table(options, notes));
    notes.emplace_back("would be created");
  }
  if (!has_kafka) return {};

  const ingest::TopicMap topics =
      CALVE_TRY(ingest::require(CALVE_TRY(environment.cluster.survey(options.topics)), options.topics));
  CALVE_TRY(ingest::check_identities(options, progress, topics));
  CALVE_TRY(ingest::check_bounds(options, progress, topics));
  if (options.is_routed) return {};
  for (const auto& [name, topic] : topics) {
    const bool is_new = !progress.sources.contains(ingest::source_of(name));
    if (is_new) {
      progress.sources.merge(
          CALVE_TRY(ingest::starting_sources(environment.cluster, {{name, topic}}, options.start)));
    }
    ingest::LogEnds ends;
    ends.note({}, {{name, topic}});
    const int64_t unread = ends.offsets_after([&](const kafka::Partition& of) {
      return progress.position(ingest::source_of(name), of.index).next;
    });
    notes.push_back(fmt::format("would {} topic {}: {}, {} to read", is_new ? "begin" : "resume", name,
                                format_count(std::ssize(topic.partitions), "partition"),
                                format_count(unread, "offset")));
  }
  return {};
}

Result<> try_sample(const ingest::TableOptions& options, const CheckRequest& request,
                    ingest::Environment environment, Notes& notes) {
  // A routed table's records are among those of its route.
  if ((request.sample_size == 0 || options.is_routed) && !request.candidate) return {};
  const ingest::TopicMap topics =
      CALVE_TRY(ingest::require(CALVE_TRY(environment.cluster.survey(options.topics)), options.topics));
  const ingest::RecordChunk records = CALVE_TRY(ingest::read_sample(
      environment.cluster, topics, options.is_routed ? 0 : request.sample_size, environment.clock));
  return try_records(options, records, request.candidate, environment, notes);
}

// The cluster's tables, and those that its patterns would make for the topics that there are.
std::vector<ingest::TableOptions> tables_of(const ClusterConfig& cluster, ingest::Environment environment,
                                            std::vector<Finding>& findings) {
  std::vector<ingest::TableOptions> tables = cluster.tables;
  if (cluster.patterns.empty()) return tables;
  findings.push_back(examine("topic patterns", [&](Notes& notes) -> Result<> {
    ingest::FoundTables found =
        CALVE_TRY(ingest::find_tables(cluster.patterns, environment.cluster, environment.catalog));
    add_all(notes, found.warnings);
    for (const auto& route : cluster.patterns) {
      for (const catalog::TableName& name : route->overrides | std::views::keys) {
        if (std::ranges::contains(found.tables, name, &ingest::TableOptions::name)) continue;
        notes.push_back(fmt::format("{}: 'overrides' names {}, which no topic gives yet", route->name, name));
      }
    }
    std::erase_if(tables, [&](const auto& table) {
      return std::ranges::contains(found.tables, table.name, &ingest::TableOptions::name);
    });
    add_all(tables, found.tables);
    return {};
  }));
  return tables;
}

// Returns the tables that it has checked.
std::vector<ingest::TableOptions> check_cluster(const Config& config, const std::string& name,
                                                const Result<Warehouse>& warehouse,
                                                const CheckRequest& request, std::vector<Finding>& findings) {
  const ClusterConfig& cluster = config.clusters.at(name);
  const auto connection = connect(cluster);
  const Result<kafka::Topics> reached =
      connection.and_then([&](const auto& open) { return open->describe({}); });
  findings.push_back(examine(fmt::format("kafka {} at {}", name, cluster.brokers),
                             [&](Notes&) { return reached.transform([](const auto&) {}); }));
  const auto registry = registry::connect(cluster.registry, system_clock());
  if (const auto& [confluent, glue] = cluster.registry; confluent || glue) {
    findings.push_back(examine(
        confluent ? "schema registry at " + confluent->urls[0] : "Glue schema registry in " + glue->region,
        [&](Notes&) { return registry->check(); }));
  }
  if (!warehouse || !connection) return {};

  const ingest::Environment environment = warehouse->environment(**connection, *registry);
  std::vector<ingest::TableOptions> checked;
  for (const ingest::TableOptions& table :
       reached ? tables_of(cluster, environment, findings) : cluster.tables) {
    if (request.table.value_or(table.name) != table.name) continue;
    checked.push_back(table);
    findings.push_back(examine(
        fmt::format("{} {}", table.route ? "route" : "table", table.name), [&](Notes& notes) -> Result<> {
          CALVE_TRY(check_table(table, environment, reached.has_value(), notes));
          CALVE_TRY(check_sql(table, config, environment, notes));
          const std::vector<maintain::Options> routed = upkeep_of_routed(config, table);
          CALVE_TRY(check_upkeep(*warehouse,
                                 upkeep_for(table.name, routed.empty() ? config.maintained : routed), notes));
          return reached ? try_sample(table, request, environment, notes) : Result<>();
        }));
  }
  return checked;
}

Result<> check_topicless(const Warehouse& warehouse, const ingest::TableOptions& options,
                         const maintain::Options& upkeep, Notes& notes) {
  const Result<catalog::Table> table = warehouse.catalog().load(options.name);
  if (!table && table.error().kind == ErrorKind::not_found && upkeep.may_be_absent) {
    notes.emplace_back("it does not exist; the first request or load will create it");
    return check_new_table(options, notes);
  }
  if (table && upkeep.freshness) {
    CALVE_TRY(ingest::plan_setup(*table->metadata, options,
                                 CALVE_TRY(ingest::declared_shape(*table->metadata, options))));
  }
  return check_upkeep(warehouse, upkeep, notes);
}

}  // namespace

Result<std::vector<Finding>> check(const Config& given, const CheckRequest& request) {
  std::vector<Finding> findings;
  const Result<Warehouse> warehouse = check_warehouse(given, findings);
  const Config config =
      warehouse.and_then([&](const Warehouse& open) { return with_routed_tables(given, open); })
          .value_or(given);
  std::vector<ingest::TableOptions> tables;
  for (const auto& [name, cluster] : config.clusters)
    add_all(tables, check_cluster(config, name, warehouse, request, findings));
  if (request.candidate && tables.size() > 1) {
    return fail(ErrorKind::invalid,
                "--schema is for one table; name it, as in `calve check TABLE --schema FILE`");
  }
  if (request.table && tables.empty() &&
      std::ranges::none_of(findings, [](const Finding& of) { return of.problem.has_value(); }) &&
      !std::ranges::contains(config.maintained, *request.table, &maintain::Options::name)) {
    return fail(ErrorKind::invalid, "the configuration has no table {}", *request.table);
  }
  for (const auto& model : config.models) {
    const catalog::TableName& name = model->options.name;
    if (!warehouse || request.table.value_or(name) != name) continue;
    findings.push_back(examine(fmt::format("model {}", name), [&](Notes& notes) {
      return models::check(*model, model_environment(config, *warehouse), notes);
    }));
  }
  for (const maintain::Options& table : config.maintained) {
    if (request.table.value_or(table.name) != table.name) continue;
    if (table.archive && !table.archive->location.empty()) {
      const std::string& location = table.archive->location;
      findings.push_back(examine("archive " + location, [&](Notes& notes) {
        return check_location(location, *Warehouse::connect_store(config).own_store, notes);
      }));
    }
    const auto options = std::ranges::find(config.topicless, table.name, &ingest::TableOptions::name);
    if (!warehouse || options == config.topicless.end()) continue;
    findings.push_back(examine(
        fmt::format("table {}, {}", table.name, table.freshness ? "without a topic" : "maintained only"),
        [&](Notes& notes) { return check_topicless(*warehouse, *options, table, notes); }));
  }
  if (!tables.empty()) estimate_requests(config, tables, findings);
  return findings;
}

}  // namespace calve::service
