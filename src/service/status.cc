#include "service/status.h"

#include <algorithm>
#include <set>

#include "base/ranges.h"
#include "base/units.h"
#include "control/directives.h"
#include "ingest/continuity.h"
#include "ingest/dead_letters.h"
#include "ingest/route_options.h"
#include "models/model.h"
#include "models/state.h"
#include "service/routes.h"
#include "service/upkeep.h"
#include "shape/columns.h"
#include "table/own_table.h"
#include "upsert/signature.h"

namespace calve::service {
namespace {

using control::TableState;

// Models that two configurations have made may read each other.
constexpr int model_depth_max = 16;

// `heartbeat` is no older than those taken before it.
void take_report(TableStatus& status, const std::string& uuid, const control::Heartbeat& heartbeat,
                 const control::TableReport& report) {
  const Instant now = system_clock().now();
  if (report.uuid == uuid && report.restart_sequence == status.progress.restart_sequence) {
    status.complete_through =
        std::max(status.complete_through, unless_in_future(report.complete_through, now));
    status.lag = report.lag;
  }
  status.group = report.group;
  if (heartbeat.is_alive(now) && report.state >= status.state) {
    status.state = report.state;
    status.message = report.message;
  }
}

// Letters that a user has deleted from their table, or dropped with it, have been dealt with.
Result<int64_t> count_missing_changes(catalog::Catalog& catalog, const catalog::Table& table,
                                      const table::Progress& progress) {
  const int64_t counted = progress.outcomes().dead_letters;
  if (counted <= 0 || !table.metadata->properties.contains(upsert::signature_property)) return 0;
  const Result<catalog::Table> letters = catalog.load(ingest::dead_letter_table(table.name));
  if (!letters && letters.error().kind == ErrorKind::not_found) return 0;
  if (!letters) return std::unexpected(letters.error());
  const iceberg::TableMetadata& metadata = *letters->metadata;
  const int64_t drained = CALVE_TRY(table::read_or_recover_progress(*letters))
                              .position(table::dead_letters_source(table.metadata->uuid), 0)
                              .next;
  const iceberg::Snapshot* head = metadata.current_snapshot();
  const bool is_empty = head == nullptr ||
                        (head->summary.contains("total-records") && head->summary.at("total-records") == "0");
  return is_empty && (progress.dead_letters.empty() || progress.dead_letters.back().sequence <= drained)
             ? 0
             : counted;
}

// Idle inputs get no commits, so neither does their model. While they have the rows that it was computed
// from, it is as complete as they are.
std::optional<Instant> inputs_complete_through(const models::State& model, const Warehouse& warehouse,
                                               std::span<const control::Heartbeat> heartbeats, int depth) {
  std::optional<Instant> earliest = system_clock().now();
  for (const models::InputState& input : model.inputs) {
    // The status first, so that its time holds for the version that is compared.
    const Result<TableStatus> status = read_table_status(warehouse, input.table, heartbeats, depth + 1);
    const Result<catalog::Table> table = warehouse.catalog().load(input.table);
    if (!status || !table || !models::has_same_rows(input, *table->metadata)) return std::nullopt;
    if (status->progress.follows_a_source()) earliest = std::min(earliest, status->complete_through);
  }
  return earliest;
}

// For the configured tables, those that workers maintain, and all that Calve has made or fed.
Result<> add_maintenance(const Config& config, const Warehouse& warehouse, std::set<catalog::TableName> names,
                         Status& status) {
  for (const maintain::Options& table : config.maintained) names.insert(table.name);
  for (const catalog::TableName& name : names) {
    const Result<catalog::Table> table = warehouse.catalog().load(name);
    const auto maintains_it = [&](const control::Heartbeat& worker) {
      return std::ranges::contains(worker.maintainable, format_as(name));
    };
    const bool is_known = table && (table::is_own_table(*table->metadata) ||
                                    std::ranges::contains(status.tables, name, &TableStatus::name) ||
                                    std::ranges::any_of(status.workers, maintains_it));
    if (!is_known && !std::ranges::contains(config.maintained, name, &maintain::Options::name)) continue;
    const maintain::Options options = upkeep_for(name, config.maintained);
    if (auto upkeep = CALVE_TRY(read_upkeep_status(warehouse, options)))
      status.maintenance.push_back(*std::move(upkeep));
    if (!table) continue;
    auto delta = read_delta_status(warehouse, *table, options);
    if (!delta)
      delta = DeltaStatus{name, true, table->metadata->location, {.obstacle = delta.error().message}};
    if (*delta) status.delta.push_back(**std::move(delta));
  }
  return {};
}

// They count at once, whether or not a worker has heard of them.
void take_directives(const Config& config, const control::Directives& directives, TableStatus& status) {
  const auto pause = directives.pauses.find(format_as(status.route.value_or(status.name)));
  const auto own_pause =
      pause != directives.pauses.end() ? pause : directives.pauses.find(format_as(status.name));
  if (own_pause != directives.pauses.end() && status.state <= TableState::paused) {
    std::tie(status.state, status.message) = std::pair(TableState::paused, own_pause->second.describe());
  } else if (status.state == TableState::paused) {
    status.state = TableState::running;
  }
  const auto defined = config.definitions.find(status.name);
  if (defined == config.definitions.end() || defined->second || !status.message.empty()) return;
  status.message = "its definition through the API is left out: " + defined->second.error().message;
}

Result<Status> gather_status(const Config& given, const Warehouse& warehouse, bool with_upkeep) {
  const Config config = with_routed_tables(given, warehouse).value_or(given);
  const control::Directives directives = CALVE_TRY(control::read_directives(warehouse.control()));
  const std::vector<control::Heartbeat> heartbeats = CALVE_TRY(warehouse.control().heartbeats());
  Status status;
  std::set<catalog::TableName> wanted;
  for (const auto& [name, cluster] : config.clusters) {
    for (const ingest::TableOptions& table : cluster.tables) wanted.insert(table.name);
  }
  for (const auto& model : config.models) wanted.insert(model->options.name);
  add_all(wanted, config.definitions | std::views::keys);
  std::set<catalog::TableName> names = wanted;
  // While the catalog is down, its tables are shown as waiting for it.
  const Result<std::vector<catalog::TableName>> listed = warehouse.catalog().list();
  if (listed) add_all(names, *listed);
  if (!listed && (!listed.error().is_transient() || (wanted.empty() && heartbeats.empty())))
    return std::unexpected(listed.error());
  for (const control::Heartbeat& heartbeat : heartbeats) {
    if (heartbeat.is_alive(system_clock().now())) status.workers.push_back(heartbeat);
    for (const control::TableReport& report : heartbeat.tables) {
      if (const auto name = catalog::TableName::parse(report.name)) names.insert(*name);
    }
  }
  for (const catalog::TableName& name : names) {
    // One table that cannot be read must not hide the others.
    Result<TableStatus> table =
        listed.and_then([&](const auto&) { return read_table_status(warehouse, name, heartbeats); });
    if (!table && table.error().kind == ErrorKind::unsupported && !wanted.contains(name)) continue;
    if (!table) {
      const TableState state = table.error().is_transient() ? TableState::waiting : TableState::stopped;
      table = TableStatus{.name = name, .state = state, .message = table.error().message};
    }
    if (wanted.contains(name) || table->state || table->is_model || !topics_of(table->progress).empty() ||
        table->progress.sources.contains(table::pushed_source)) {
      take_directives(config, directives, status.tables.emplace_back(*std::move(table)));
    }
  }
  if (listed && with_upkeep) CALVE_TRY(add_maintenance(config, warehouse, std::move(names), status));
  return status;
}

}  // namespace

Result<TableStatus> read_table_status(const Warehouse& warehouse, const catalog::TableName& name,
                                      std::span<const control::Heartbeat> heartbeats, int depth) {
  TableStatus status{name};
  std::string uuid;
  std::optional<models::State> model;
  const Instant asked_at = system_clock().now();
  if (const Result<catalog::Table> table = warehouse.catalog().load(name)) {
    uuid = table->metadata->uuid;
    status.progress = CALVE_TRY(table::read_progress(*table->metadata, system_clock().now()));
    status.drift = shape::drift_columns(CALVE_TRY(shape::shape_of(*table->metadata)).value);
    status.quality = CALVE_TRY(refine::read_quality(*table->metadata));
    if (status.quality) status.quality->advance_to(system_clock().now());
    model = CALVE_TRY(models::read_state(*table->metadata));
    if (model && !CALVE_TRY(models::still_holds(*model, *table->metadata))) model.reset();
    status.missing_changes = CALVE_TRY(count_missing_changes(warehouse.catalog(), *table, status.progress));
    const iceberg::Properties& properties = table->metadata->properties;
    if (const auto route = properties.find(ingest::route_property); route != properties.end())
      status.route = CALVE_TRY(catalog::TableName::parse(route->second));
    status.last_commit = status.progress.moved_at;
    status.complete_through = status.progress.complete_through;
    // Whoever pushes a record is answered only once it is committed.
    if (status.progress.sequence > 0 && !status.progress.follows_a_source())
      status.complete_through = asked_at;
    // After a rollback the table lacks rows that its progress vouches for.
    if (!table::check_history(*table->metadata, status.progress)) {
      status.complete_through.reset();
      uuid = "none";
    }
  } else if (table.error().kind != ErrorKind::not_found) {
    return std::unexpected(table.error());
  }

  status.is_model = model.has_value();
  if (model && depth < model_depth_max) {
    status.complete_through =
        std::max(status.complete_through, inputs_complete_through(*model, warehouse, heartbeats, depth));
  }
  const control::TableReport* last_stop = nullptr;
  for (const control::Heartbeat& heartbeat : heartbeats) {
    const auto report = std::ranges::find(heartbeat.tables, format_as(name), &control::TableReport::name);
    if (report == heartbeat.tables.end()) continue;
    take_report(status, uuid, heartbeat, *report);
    last_stop =
        report->state == TableState::stopped && heartbeat.time > status.last_commit ? &*report : nullptr;
  }
  // A stop outlives the worker that met it.
  if (!status.state && last_stop != nullptr) {
    std::tie(status.state, status.message) = std::pair(TableState::stopped, last_stop->message);
  }
  if (status.missing_changes > 0) {
    status.message += fmt::format(
        "{0}the mirror is incomplete: it lacks {1}. See `calve dlq list {2}`, and then retry or discard",
        status.message.empty() ? "" : "; and ", format_count(status.missing_changes, "rejected change"),
        name);
  }
  return status;
}

Result<Status> read_status(const Config& given, const Warehouse& warehouse) {
  return gather_status(given, warehouse, true);
}

Result<Status> read_overview(const Config& given, const Warehouse& warehouse) {
  return gather_status(given, warehouse, false);
}

Result<TableStatus> read_one_status(const Config& config, const Warehouse& warehouse,
                                    const catalog::TableName& name) {
  TableStatus status =
      CALVE_TRY(read_table_status(warehouse, name, CALVE_TRY(warehouse.control().heartbeats())));
  take_directives(config, CALVE_TRY(control::read_directives(warehouse.control())), status);
  return status;
}

std::vector<std::string> topics_of(const table::Progress& progress) {
  std::vector<std::string> topics;
  for (const auto& [source, unused] : progress.sources) {
    if (auto topic = ingest::topic_of(source)) topics.push_back(*std::move(topic));
  }
  return topics;
}

}  // namespace calve::service
