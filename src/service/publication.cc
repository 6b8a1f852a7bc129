#include "service/publication.h"

#include <fmt/ranges.h>

#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "delta/pin.h"
#include "maintain/policy.h"
#include "service/pushing.h"
#include "service/routes.h"
#include "service/upkeep.h"
#include "table/own_table.h"

namespace calve::service {
namespace {

constexpr Duration usual_freshness = 10s;
constexpr int publishing_attempts_max = 8;

// Delta's versions last as long as Iceberg's snapshots do, and so keep hardly any more files.
Result<std::optional<delta::Retention>> retention_of(const maintain::Options& options,
                                                     const iceberg::TableMetadata& table) {
  const maintain::Settings settings =
      options.settings ? *options.settings : CALVE_TRY(maintain::stored_settings(table));
  if (!settings.publishes_delta || (options.must_be_own && !table::is_own_table(table))) return std::nullopt;
  const maintain::Policy policy = CALVE_TRY(maintain::Policy::of(options, table));
  return delta::Retention{policy.grace, policy.history, std::max(policy.snapshots_max, policy.snapshots_min)};
}

// So that a process without the configuration goes on publishing. A worker does this with the table's layout.
Result<> store_settings(catalog::Catalog& catalog, const maintain::Options& options) {
  if (!options.settings || options.feeder) return {};
  const Result<catalog::Table> table = catalog.load(options.name);
  if (!table && table.error().kind == ErrorKind::not_found) return {};
  const iceberg::TableMetadata& metadata = *CALVE_TRY(table).metadata;
  if (options.must_be_own && !table::is_own_table(metadata)) return {};
  if (CALVE_TRY(maintain::stored_settings(metadata)).publishes_delta || !metadata.check_writable()) return {};
  const iceberg::SetProperties update{
      {{std::string(maintain::settings_property), to_json(*options.settings)}}};
  CALVE_TRY(catalog.commit(options.name, {{iceberg::AssertTableUuid{metadata.uuid}}, {update}}));
  return {};
}

maintain::Options upkeep_of_changed(const Config& config, const Warehouse& warehouse,
                                    const catalog::TableName& name) {
  maintain::Options options = upkeep_for(name, config.maintained);
  const std::optional<maintain::Settings>& defaults = config.upkeep_defaults.settings;
  if (options.settings || !defaults || !defaults->publishes_delta) return options;
  const Result<catalog::Table> table = warehouse.catalog().load(name);
  if (table && is_only_pushed(*table->metadata)) options.settings = defaults;
  return options;
}

}  // namespace

std::optional<delta::Options> publication_of(const maintain::Options& table) {
  if (table.feeder ? !table.settings || !table.settings->publishes_delta
                   : table.settings && !table.settings->publishes_delta)
    return std::nullopt;
  return delta::Options{table.name, table.freshness.value_or(usual_freshness),
                        std::bind_front(retention_of, table), table.settings.has_value()};
}

Result<std::string> publish_now(const Warehouse& warehouse, const maintain::Options& table) {
  const std::optional<delta::Options> options = publication_of(table);
  if (!options) return "";
  CALVE_TRY(store_settings(warehouse.catalog(), table));
  delta::Publisher publisher(warehouse.catalog(), table.name, options->policy, system_clock(),
                             system_random());
  int64_t added = 0;
  for (bool has_more_to_do = true; has_more_to_do;) {
    const delta::Publisher::Round round = CALVE_TRY(with_back_off(
        system_clock(), publishing_attempts_max, 10ms,
        [&] { return publisher.run(delta::Publisher::Pace::final); },
        [](const auto& outcome) { return !outcome && outcome.error().kind == ErrorKind::conflict; }));
    added += round.versions_added;
    has_more_to_do = round.has_more_to_do;
  }
  return added == 0 ? "" : "published " + format_count(added, "version");
}

void publish_changes(const Config& config, const Warehouse& warehouse) {
  const Config whole = with_routed_tables(config, warehouse).value_or(config);
  for (const catalog::TableName& name : warehouse.take_changed_tables()) {
    if (const auto published = publish_now(warehouse, upkeep_of_changed(whole, warehouse, name)); !published)
      log::warning("{} has changed, but its Delta log has not: {}", name, published.error().message);
  }
}

std::string DeltaStatus::message() const {
  if (!is_published) {
    return fmt::format("its Delta log is no longer kept up; to free that log's files, delete {}/_delta_log",
                       location);
  }
  if (!standing.obstacle.empty() || standing.misnamed_columns.empty()) return standing.obstacle;
  return fmt::format(
      "some files have {} under another name, so Delta readers that ignore field ids, such as delta-rs, "
      "misread it until those files are rewritten",
      excerpt(fmt::to_string(fmt::join(standing.misnamed_columns, ", ")), 200));
}

Result<std::optional<DeltaStatus>> read_delta_status(const Warehouse& warehouse, const catalog::Table& table,
                                                     const maintain::Options& options) {
  const auto retention = retention_of(options, *table.metadata);
  const bool is_published =
      retention ? retention->has_value() : options.settings && options.settings->publishes_delta;
  if (!is_published &&
      (delta::pinned_snapshot(*table.metadata) == nullptr || !CALVE_TRY(delta::has_log(table))))
    return std::nullopt;
  DeltaStatus status{
      table.name, is_published, table.metadata->location,
      CALVE_TRY(delta::find_standing(warehouse.catalog(), table.name, system_clock(), system_random()))};
  if (!retention) status.standing.obstacle = retention.error().message;
  return status;
}

Result<> check_publication(const Warehouse& warehouse, const maintain::Options& options,
                           std::vector<std::string>& notes) {
  const Result<catalog::Table> table = warehouse.catalog().load(options.name);
  if (!table) {
    if (options.settings && options.settings->publishes_delta)
      notes.emplace_back("would be published to Delta");
    return {};
  }
  const std::optional<DeltaStatus> status = CALVE_TRY(read_delta_status(warehouse, *table, options));
  if (!status) return {};
  if (status->is_published && !status->standing.obstacle.empty())
    return fail(ErrorKind::needs_decision, "it cannot be published to Delta: {}", status->standing.obstacle);
  if (!status->message().empty()) notes.push_back(status->message());
  if (!status->is_published) return {};
  notes.push_back(fmt::format("{} published to Delta at {}", status->standing.version ? "is" : "would be",
                              status->location));
  return check_delta_columns(table->metadata->schema(), notes);
}

Result<> check_delta_columns(const iceberg::Schema& planned, std::vector<std::string>& notes) {
  CALVE_TRY(in_context("it cannot be published to Delta", delta::check_columns(planned)));
  iceberg::for_each_field(
      planned.fields, [&](const iceberg::Field& field, const std::string& name, const iceberg::Field*) {
        using iceberg::TypeId;
        if (field.type.id != TypeId::uuid && field.type.id != TypeId::fixed && field.type.id != TypeId::time)
          return;
        std::string note = fmt::format("Delta has no {}, so its readers get {} as {}", to_string(field.type),
                                       printable(name), delta::type_name(field.type));
        if (!std::ranges::contains(notes, note)) notes.push_back(std::move(note));
      });
  return {};
}

}  // namespace calve::service
