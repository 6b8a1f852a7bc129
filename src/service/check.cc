#include "service/check.h"

#include <unistd.h>

#include <fmt/ranges.h>

#include "base/ranges.h"
#include "ingest/log_ends.h"
#include "ingest/offsets.h"
#include "ingest/sample.h"
#include "ingest/table_setup.h"
#include "service/maintenance.h"
#include "service/routes.h"
#include "service/trial.h"
#include "service/upkeep.h"
#include "storage/local_store.h"
#include "table/sorting.h"

namespace calve::service {
namespace {

using Notes = std::vector<std::string>;

// Runs a check that adds notes as it goes and may end in a problem.
Finding examine(std::string subject, auto check) {
  Finding finding{std::move(subject)};
  if (const Result<> passed = check(finding.notes); !passed) finding.problem = passed.error();
  return finding;
}

Result<> check_folder(const std::string& location, Notes& notes) {
  const std::filesystem::path folder = CALVE_TRY(storage::local_path(location));
  std::filesystem::path existing = folder;
  std::error_code ignored;
  while (!std::filesystem::exists(existing, ignored) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  if (!std::filesystem::is_directory(existing, ignored) || access(existing.c_str(), W_OK | X_OK) != 0) {
    return fail(ErrorKind::unavailable,
                "{} is not a folder that this user can write; mend that, or choose another",
                existing.string());
  }
  notes.push_back(fmt::format("{}{} free", existing == folder ? "" : "would be created; ",
                              format_bytes(std::filesystem::space(existing, ignored).available)));
  return {};
}

void describe_schema_change(std::span<const iceberg::Field> fields, const iceberg::Schema& before,
                            const iceberg::Schema& after, Notes& notes) {
  for (const iceberg::Field& field : fields) {
    const iceberg::Field* old = before.find(field.id);
    if (old == nullptr) {
      notes.push_back(
          fmt::format("would add the column {} {}", after.full_name(field.id), to_string(field.type)));
    } else if (field.type.is_nested()) {
      describe_schema_change(field.type.fields, before, after, notes);
    } else if (*old != field) {
      notes.push_back(fmt::format("would change the column {} to {}{}", after.full_name(field.id),
                                  field.required ? "" : "an optional ", to_string(field.type)));
    }
  }
}

void describe_change(const iceberg::TableChange& change, const iceberg::TableMetadata& table, Notes& notes) {
  for (const iceberg::Update& update : change.updates) {
    if (const auto* added = std::get_if<iceberg::AddSchema>(&update)) {
      describe_schema_change(added->schema.fields, table.schema(), added->schema, notes);
    } else if (std::holds_alternative<iceberg::SetDefaultSpec>(update)) {
      notes.emplace_back("would change the partitioning of new files");
    } else if (const auto* upgrade = std::get_if<iceberg::UpgradeFormatVersion>(&update)) {
      notes.push_back(
          fmt::format("would upgrade the table to format version {}, for good", upgrade->version));
    } else if (const auto* set = std::get_if<iceberg::SetProperties>(&update)) {
      notes.push_back(
          fmt::format("would set the properties {}", fmt::join(set->updates | std::views::keys, ", ")));
    }
  }
}

Result<> check_table(const ingest::TableOptions& options, ingest::Environment environment, bool has_kafka,
                     Notes& notes) {
  const auto claimed = CALVE_TRY(environment.control.claimed_uuid(format_as(options.name)));
  const Result<catalog::Table> table = environment.catalog.load(options.name);
  if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
  CALVE_TRY(ingest::check_table(options, table ? table->metadata.get() : nullptr, claimed));
  table::Progress progress;
  if (table) {
    progress = CALVE_TRY(table::read_progress(*table->metadata));
    describe_change(
        CALVE_TRY(ingest::plan_setup(*table->metadata, options,
                                     CALVE_TRY(ingest::declared_shape(*table->metadata, options)))),
        *table->metadata, notes);
    if (!CALVE_TRY(table::plan_sorting(*table->metadata, options.sort_by)).updates.empty()) {
      notes.emplace_back("would change the sort order of new data");
    }
    if (std::string warning = ingest::configuration_warning(*table->metadata, options); !warning.empty()) {
      notes.push_back(std::move(warning));
    }
  } else {
    CALVE_TRY(ingest::plan_new_table(options));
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
    notes.push_back(fmt::format("would {} topic {}: {} partitions, {} offsets to read",
                                is_new ? "begin" : "resume", name, topic.partitions.size(),
                                format_count(unread)));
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

// Returns how many tables it has checked.
size_t check_cluster(const Config& config, const std::string& name, const Result<Warehouse>& warehouse,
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
  if (!warehouse || !connection) return 0;

  const ingest::Environment environment = warehouse->environment(**connection, *registry);
  size_t count = 0;
  for (const ingest::TableOptions& table :
       reached ? tables_of(cluster, environment, findings) : cluster.tables) {
    if (request.table.value_or(table.name) != table.name) continue;
    ++count;
    findings.push_back(examine(
        fmt::format("{} {}", table.route ? "route" : "table", table.name), [&](Notes& notes) -> Result<> {
          CALVE_TRY(check_table(table, environment, reached.has_value(), notes));
          const std::vector<maintain::Options> routed = upkeep_of_routed(config, table);
          CALVE_TRY(check_upkeep(*warehouse,
                                 upkeep_for(table.name, routed.empty() ? config.maintained : routed), notes));
          return reached ? try_sample(table, request, environment, notes) : Result<>();
        }));
  }
  return count;
}

}  // namespace

Result<std::vector<Finding>> check(const Config& given, const CheckRequest& request) {
  const Result<Warehouse> warehouse = Warehouse::open(given.warehouse, Warehouse::IfMissing::look_empty);
  const Config config =
      warehouse.and_then([&](const Warehouse& open) { return with_routed_tables(given, open); })
          .value_or(given);
  std::vector<Finding> findings{examine("warehouse " + config.warehouse, [&](Notes& notes) {
    return check_folder(config.warehouse, notes).and_then([&] {
      return warehouse.and_then(&Warehouse::check_is_original);
    });
  })};
  size_t tables = 0;
  for (const auto& [name, cluster] : config.clusters)
    tables += check_cluster(config, name, warehouse, request, findings);
  if (request.candidate && tables > 1) {
    return fail(ErrorKind::invalid,
                "--schema is for one table; name it, as in `calve check TABLE --schema FILE`");
  }
  if (request.table && tables == 0 &&
      std::ranges::none_of(findings, [](const Finding& of) { return of.problem.has_value(); }) &&
      !std::ranges::contains(config.maintained, *request.table, &maintain::Options::name)) {
    return fail(ErrorKind::invalid, "the configuration has no table {}", *request.table);
  }
  for (const maintain::Options& table : config.maintained) {
    if (request.table.value_or(table.name) != table.name) continue;
    if (table.archive && !table.archive->location.empty()) {
      const std::string& location = table.archive->location;
      findings.push_back(
          examine("archive " + location, [&](Notes& notes) { return check_folder(location, notes); }));
    }
    if (!warehouse || table.may_be_absent) continue;
    findings.push_back(examine(fmt::format("table {}, maintained only", table.name),
                               [&](Notes& notes) { return check_upkeep(*warehouse, table, notes); }));
  }
  return findings;
}

}  // namespace calve::service
