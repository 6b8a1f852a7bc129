#include "service/pushing.h"

#include "base/text.h"
#include "ingest/dead_letters.h"
#include "ingest/route_options.h"
#include "ingest/table_setup.h"
#include "models/model.h"
#include "models/state.h"
#include "operations/migration.h"
#include "service/audit.h"
#include "service/governance_section.h"
#include "service/settings.h"
#include "service/upkeep.h"
#include "shape/columns.h"
#include "table/own_table.h"
#include "table/provenance.h"
#include "upsert/signature.h"

namespace calve::service {
namespace {

const ingest::TableOptions* listed_options(const Config& config, const catalog::TableName& name) {
  const auto find_in = [&](const std::vector<ingest::TableOptions>& tables) {
    const auto found = std::ranges::find(tables, name, &ingest::TableOptions::name);
    return found == tables.end() ? nullptr : &*found;
  };
  for (const ClusterConfig& cluster : config.clusters | std::views::values) {
    if (const ingest::TableOptions* options = find_in(cluster.tables)) return options;
  }
  return find_in(config.topicless);
}

// What it is, if its rows follow from something else.
std::string_view derived_kind(const Config& config, const catalog::TableName& name,
                              const iceberg::Properties& properties) {
  const auto is_its_model = [&](const auto& model) { return model->options.name == name; };
  const auto is_its_route = [&](const RouteConfig& route) { return route.options->name == name; };
  const auto is_fed = [&](const maintain::Options& table) { return table.name == name && table.feeder; };
  if (name == config.audit.value_or(usual_audit_table()) || properties.contains(audit_property))
    return "the audit table";
  if (std::ranges::any_of(config.models, is_its_model) || properties.contains(models::state_property))
    return "a model";
  if (std::ranges::any_of(config.routes, is_its_route) || properties.contains(ingest::ledger_property))
    return "a route";
  if (properties.contains(ingest::route_property)) return "one of a route's tables";
  if (properties.contains(ingest::history_property)) return "the history of a mirror";
  if (std::ranges::any_of(config.maintained, is_fed) || properties.contains(table::fed_by_property))
    return "another table's dead letters or archive";
  return "";
}

Result<> check_is_not_derived(const Config& config, const catalog::TableName& name,
                              const iceberg::Properties& properties) {
  const std::string_view kind = derived_kind(config, name, properties);
  if (kind.empty()) return {};
  return fail(ErrorKind::invalid, "it is {}, and takes no records of its own; choose another table", kind);
}

std::unexpected<Error> must_go_through(std::string_view rules) {
  return fail(ErrorKind::invalid,
              "it has {}, which its records must go through; use the configuration that lists it", rules);
}

// For a table that the configuration does not list, and so cannot mean to change.
Result<> check_has_its_rules(const iceberg::TableMetadata& table, const ingest::TableOptions& options) {
  if (table.properties.contains(table::provenance_property) &&
      CALVE_TRY(table::read_provenance(table.properties)) !=
          CALVE_TRY(table::read_provenance(options.properties)))
    return must_go_through("a mask, SQL or expectations");
  if (const auto needed = table.properties.find(ingest::needs_property);
      needed != table.properties.end() && needed->second != ingest::setting_to_note(options))
    return must_go_through(fmt::format("'{}'", printable(needed->second)));
  return {};
}

// Pushed records have no Kafka key, so its format must not count among this key's settings.
void set_keying(ingest::TableOptions& options, upsert::Options keying) {
  options.keying = std::move(keying);
  if (!options.keying.is_one_off) options.shaping.key.format = shape::Format::automatic;
  ingest::apply_keying(options);
}

Result<ingest::TableOptions> unlisted_options(const Config& config, const catalog::TableName& name,
                                              const iceberg::TableMetadata* table) {
  ingest::TableOptions options = config.defaults;
  options.name = name;
  options.topics.clear();
  if (table == nullptr) {
    CALVE_TRY(parse_table_name(format_as(name)));
    return options;
  }
  const upsert::StoredKeying stored = CALVE_TRY(upsert::stored_keying(*table));
  CALVE_TRY(check_has_its_rules(*table, options));
  const bool is_keyed_alike = stored.options.mode == options.keying.mode &&
                              std::ranges::equal(stored.options.key, options.keying.key, {}, {}, fold_case);
  if (stored.has_more_settings && !is_keyed_alike) return must_go_through("settings for its key");
  if (stored.options.mode != options.keying.mode || (stored.options.is_mirror() && !is_keyed_alike))
    set_keying(options, stored.options);
  // The defaults are for new tables. This one's layout may be another configuration's, or another engine's.
  options.partition_by.reset();
  options.sort_by.reset();
  std::erase_if(options.properties,
                [](const auto& property) { return property.first != table::provenance_property; });
  if (!table::is_own_table(*table) && table->schema().find(shape::kafka_column) == nullptr)
    options.properties[std::string(shape::own_columns_property)] = "false";
  return options;
}

// For a load that replaces all rows, or those of its keys. There may be no table yet.
Result<> check_rows_may_go(const iceberg::TableMetadata* table, const ingest::TableOptions& options) {
  if (options.replaces_rows &&
      (!options.topics.empty() ||
       (table != nullptr && CALVE_TRY(table::read_progress(*table)).follows_a_source()))) {
    return fail(
        ErrorKind::invalid,
        "it has rows from a topic, which would not be read again, so they cannot be replaced; append, or "
        "choose another table");
  }
  if (options.replaces_rows && options.keying.dedupe_window) {
    return fail(ErrorKind::invalid,
                "'dedupe' would drop the new rows whose keys it has seen, so its rows cannot be replaced");
  }
  const auto is_immutable = [](const iceberg::Properties& properties) {
    const auto found = properties.find(operations::immutable_property);
    return found != properties.end() && found->second == "true";
  };
  if (is_immutable(options.properties) || (table != nullptr && is_immutable(table->properties)))
    return fail(ErrorKind::invalid, "it is immutable, so rows can only be appended");
  return {};
}

Result<> give_key(ingest::TableOptions& options, const std::vector<std::string>& key, bool is_one_off) {
  if (options.keying.has_index()) {
    return fail(ErrorKind::invalid, "it has a key of its own, {}; leave the key out",
                fmt::join(options.keying.key, ", "));
  }
  // A keyed table's transform keeps the key's columns, and deletes the rows that it filters out.
  if (options.refining.transform) {
    return fail(
        ErrorKind::invalid,
        "it has a transform and no key; leave the key out, or give the table 'mode: upsert' and 'key'");
  }
  set_keying(options, {.mode = upsert::Mode::upsert, .key = key, .is_one_off = is_one_off});
  return {};
}

// While records are on their way, the table may get a mask, a key or a topic, or another may take its name.
struct PushGuard {
  Result<> operator()(const iceberg::TableMetadata& now) const {
    if (!uuid.empty() && now.uuid != uuid)
      return fail(ErrorKind::needs_decision, "another table has taken its name, so nothing was loaded");
    CALVE_TRY(check_is_not_derived(config, options.name, now.properties));
    if (listed_options(config, options.name) == nullptr) CALVE_TRY(check_has_its_rules(now, options));
    CALVE_TRY(ingest::check_has_workers_rules(now, options));
    if (removes_rows) CALVE_TRY(check_rows_may_go(&now, options));
    return upsert::check_signature(now, options.keying, options.shaping.key.format);
  }

  const Config& config;
  ingest::TableOptions options;
  std::string uuid{};  // Empty: any table of the name.
  bool removes_rows = false;
};

}  // namespace

Result<ingest::TableOptions> pushed_options(const Config& config, const catalog::TableName& name,
                                            const iceberg::TableMetadata* table) {
  const ingest::TableOptions* listed = listed_options(config, name);
  const iceberg::Properties none;
  const iceberg::Properties& properties = table != nullptr    ? table->properties
                                          : listed != nullptr ? listed->properties
                                                              : none;
  CALVE_TRY(check_is_not_derived(config, name, properties));
  ingest::TableOptions options =
      listed != nullptr ? *listed : CALVE_TRY(unlisted_options(config, name, table));
  options.command_flags = config.command_flags;
  if (table != nullptr) CALVE_TRY(ingest::check_has_workers_rules(*table, options));
  if (options.keeps_history)
    return fail(ErrorKind::invalid, "its history would miss these records; send them to its topic");
  if (options.keying.has_index() && options.keying.key.empty()) {
    return fail(
        ErrorKind::invalid,
        "its rows are matched by the Kafka key, which these records lack; send them to its topic, or to a "
        "table that names its columns under 'key'");
  }
  options.check_still_suit = PushGuard{config, options};
  return options;
}

bool is_only_pushed(const iceberg::TableMetadata& table) {
  const Result<table::Progress> progress = table::read_progress(table);
  return progress && !progress->follows_a_source() && table::is_own_table(table) && !table::feeder_of(table);
}

Result<std::vector<maintain::Options>> find_pushed_tables(const Config& config, const Warehouse& warehouse,
                                                          const std::set<catalog::TableName>& known) {
  std::vector<maintain::Options> maintained;
  for (const std::string& text : CALVE_TRY(warehouse.control().pushed_tables())) {
    const Result<catalog::TableName> name = catalog::TableName::parse(text);
    if (!name || known.contains(*name)) continue;
    const Result<catalog::Table> table = warehouse.catalog().load(*name);
    // One that has since been given a topic is kept by the workers that read that.
    if (!table || !is_only_pushed(*table->metadata)) continue;
    const table::Progress progress = CALVE_TRY(table::read_progress(*table->metadata));
    if (!ingest::DeadLetterTable(*name, warehouse.services()).drain(table->metadata->uuid, progress))
      continue;
    // No rows are dropped or moved from a table that the configuration does not name.
    std::ignore = add_upkeep({.name = *name},
                             {.runs_in_background = config.upkeep_defaults.runs_in_background,
                              .may_be_absent = true,
                              .must_be_own = true,
                              .freshness = config.defaults.freshness,
                              .settings = config.upkeep_defaults.settings},
                             maintained);
  }
  return maintained;
}

size_t pushed_bytes_for(const Config& config) {
  const bool reads_kafka = std::ranges::any_of(
      config.clusters | std::views::values,
      [](const ClusterConfig& cluster) { return !cluster.tables.empty() || !cluster.patterns.empty(); });
  return (config.memory_limit - 96_MiB) / (reads_kafka ? 8 : 4);
}

Result<LoadMode> parse_load_mode(const std::string& text) {
  constexpr auto load_modes = std::to_array<std::string_view>({"", "append", "upsert", "replace"});
  const auto* found = std::ranges::find(load_modes, fold_case(trim(text)));
  if (found != load_modes.end()) return static_cast<LoadMode>(found - load_modes.begin());
  return fail(ErrorKind::invalid, "the mode '{}' is not one of append, upsert and replace", excerpt(text));
}

Result<> aim_load(push::LoadRequest& request, const Config& config, const Warehouse& warehouse,
                  const catalog::TableName& name, LoadMode mode, const std::vector<std::string>& key) {
  const Result<catalog::Table> table = warehouse.catalog().load(name);
  if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
  ingest::TableOptions& options = request.table;
  options = CALVE_TRY(pushed_options(config, name, table ? table->metadata.get() : nullptr));
  const upsert::Options& keying = options.keying;
  request.replaces = options.replaces_rows = mode == LoadMode::replace;
  const auto refuse = [](std::string_view reason) { return fail(ErrorKind::invalid, "{}", reason); };

  if (keying.mode == upsert::Mode::debezium)
    return refuse("it mirrors a database, and a file's rows are not its changes; choose another table");
  if (mode == LoadMode::append && (keying.is_mirror() || !key.empty())) {
    return refuse(
        "a row with a key replaces the one that has it, so the mode cannot be append; leave the mode out");
  }
  const bool removes_rows = request.replaces || !key.empty();
  if (removes_rows) CALVE_TRY(check_rows_may_go(table ? table->metadata.get() : nullptr, options));
  if (key.empty() && mode == LoadMode::upsert && !keying.is_mirror()) {
    return fail(ErrorKind::invalid, "an upsert needs the columns that identify a row; add {}",
                request.reading.spell("key", "COLUMN"));
  }
  if (!key.empty() && !(keying.is_mirror() && std::ranges::equal(key, keying.key, {}, fold_case, fold_case)))
    CALVE_TRY(give_key(options, key, /*is_one_off=*/table || listed_options(config, name) != nullptr));
  options.check_still_suit = PushGuard{config, options, table ? table->metadata->uuid : "", removes_rows};
  return {};
}

}  // namespace calve::service
