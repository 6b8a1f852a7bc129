#include "ingest/offsets.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/text_table.h"
#include "ingest/erased.h"
#include "ingest/ledger.h"
#include "ingest/route_offsets.h"
#include "operations/retried_rows.h"
#include "service/definitions.h"
#include "service/routes.h"
#include "service/status.h"

namespace calve::cli {
namespace {

using json = nlohmann::ordered_json;
using service::Warehouse;

struct Selected {
  ingest::TableOptions options;  // With only the chosen topics.
  std::shared_ptr<kafka::Cluster> cluster;
  bool leaves_out_topics = false;
  bool is_configured = true;
};

Result<table::Progress> progress_of(const Warehouse& warehouse, const catalog::TableName& name) {
  return CALVE_TRY(service::read_table_status(warehouse, name, {})).progress;
}

// Tables that were made from the command line are known only by their progress.
Result<> add_unconfigured_tables(service::Config& config, const Warehouse& warehouse,
                                 const std::optional<catalog::TableName>& named,
                                 const std::vector<std::string>& topics) {
  if (config.clusters.size() != 1) return {};
  std::vector<ingest::TableOptions>& tables = config.clusters.begin()->second.tables;
  if (named ? std::ranges::contains(tables, *named, &ingest::TableOptions::name) : !tables.empty()) return {};
  for (const catalog::TableName& name : named ? std::vector{*named} : CALVE_TRY(warehouse.catalog().list())) {
    ingest::TableOptions& table = tables.emplace_back(config.defaults);
    table.name = name;
    const Result<table::Progress> progress =
        warehouse.catalog().load(name).and_then(table::read_last_progress);
    if (named && !progress && progress.error().kind != ErrorKind::not_found)
      return std::unexpected(progress.error());
    table.topics = service::topics_of(progress.value_or(table::Progress{}));
    if (named && table.topics.empty()) table.topics = topics;
  }
  return {};
}

Result<std::vector<Selected>> select(service::Config config, const Warehouse& warehouse,
                                     const OffsetsArguments& arguments) {
  if (config.clusters.empty()) {
    return fail(ErrorKind::invalid, "no brokers are given; pass --brokers HOST:PORT or -c FILE");
  }
  std::optional<catalog::TableName> named;
  if (!arguments.table.empty()) named = CALVE_TRY(catalog::TableName::parse(arguments.table));
  config = CALVE_TRY(service::with_routed_tables(std::move(config), warehouse, named));
  if (named) service::add_pattern_table(config, *named, arguments.topics);
  const auto configured =
      config.maintained | std::views::transform(&maintain::Options::name) | std::ranges::to<std::set>();
  CALVE_TRY(add_unconfigured_tables(config, warehouse, named, arguments.topics));

  std::vector<Selected> selected;
  for (auto& [name, cluster] : config.clusters) {
    const auto connection = CALVE_TRY(service::connect(cluster));
    for (ingest::TableOptions& table : cluster.tables) {
      const size_t left_out = std::erase_if(table.topics, [&](const auto& topic) {
        return !arguments.topics.empty() && !std::ranges::contains(arguments.topics, topic);
      });
      // A route stands for its tables.
      if ((named ? named == table.name : !table.is_routed) && !table.topics.empty()) {
        selected.push_back({table, connection, left_out > 0, configured.contains(table.name)});
      }
    }
  }
  if (!selected.empty()) return selected;
  return fail(ErrorKind::invalid, "{} no such topic; see `calve status`{}",
              named ? format_as(*named) + " reads" : "the tables read",
              arguments.topics.empty() ? ", or name one with --topic" : "");
}

// A pattern's table goes on without a topic that has been deleted, and so must a move of its offsets.
Result<> leave_out_deleted_topics(std::vector<Selected>& tables) {
  for (Selected& table : tables) {
    if (table.options.is_routed || !table.options.properties.contains(ingest::route_property)) continue;
    const kafka::Topics found = CALVE_TRY(table.cluster->describe(table.options.topics));
    std::erase_if(table.options.topics, [&](const std::string& topic) {
      return !found.at(topic) && found.at(topic).error().kind == ErrorKind::not_found;
    });
  }
  std::erase_if(tables, [](const Selected& table) { return table.options.topics.empty(); });
  if (!tables.empty()) return {};
  return fail(ErrorKind::not_found, "none of the topics exists; create them, or correct the brokers");
}

// A route and its tables move together, which takes the route's configuration.
Result<> check_is_ordinary(const Warehouse& warehouse, const catalog::TableName& name) {
  const auto property_of = [&](const catalog::TableName& of, std::string_view key) -> std::string {
    const Result<catalog::Table> table = warehouse.catalog().load(of);
    return table && table->metadata->properties.contains(key) ? table->metadata->properties.find(key)->second
                                                              : "";
  };
  const catalog::TableName route =
      catalog::TableName::parse(property_of(name, ingest::route_property)).value_or(name);
  if (property_of(route, ingest::ledger_property).empty()) return {};
  return fail(ErrorKind::invalid, "{} belongs to the route {}; pass the file that has that with -c", name,
              route);
}

// Without Kafka, or in a log that is not the one they were read from, the offsets stand alone.
Result<json> partitions_json(const Selected& table, const Warehouse& warehouse) {
  const table::Progress progress = CALVE_TRY(progress_of(warehouse, table.options.name));
  const auto route =
      table.options.is_routed
          ? catalog::TableName::parse(table.options.properties.find(ingest::route_property)->second)
          : table.options.name;
  const table::Progress floor = CALVE_TRY(progress_of(warehouse, *route));
  const Result<kafka::Topics> surveyed = table.cluster->survey(table.options.topics);
  json partitions = json::array();
  for (const std::string& name : table.options.topics) {
    const Result<kafka::Topic> topic =
        surveyed.and_then([&](const kafka::Topics& topics) { return topics.at(name); });
    const Result<> compares = topic.and_then([&](const kafka::Topic& found) {
      return ingest::check_identities(table.options, progress, {{name, found}});
    });
    if (!compares) log::warning("{}: {}", table.options.name, compares.error().message);
    const auto source = progress.sources.find(ingest::source_of(name));
    const bool has_offsets = source != progress.sources.end();
    const int32_t stored =
        has_offsets && !source->second.partitions.empty() ? source->second.partitions.rbegin()->first + 1 : 0;
    const auto live = static_cast<int32_t>(topic ? topic->partitions.size() : 0);
    for (int32_t index = 0; index < std::max(stored, live); ++index) {
      const int64_t next = std::max(progress.position(ingest::source_of(name), index).next,
                                    floor.position(ingest::source_of(name), index).next);
      const kafka::PartitionBounds* bounds = index < live ? &topic->partitions[index] : nullptr;
      partitions.push_back({{"topic", name},
                            {"partition", index},
                            {"next_offset", has_offsets ? json(next) : json()},
                            {"log_start", bounds != nullptr ? json(bounds->start) : json()},
                            {"log_end", bounds != nullptr ? json(bounds->stable_end) : json()},
                            {"lag", bounds != nullptr && has_offsets && compares
                                        ? json(std::max<int64_t>(bounds->stable_end - next, 0))
                                        : json()}});
    }
  }
  return partitions;
}

bool enters_new_log(const ingest::OffsetMove& move, const ingest::OffsetTarget& target) {
  return !move.from && target.kind != ingest::OffsetTarget::Kind::history;
}

std::string effect_of(const ingest::OffsetMove& move, const ingest::OffsetTarget& target) {
  const int64_t to = move.to.next;
  if (enters_new_log(move, target)) {
    return fmt::format("new log: it passes over {} before this, and reads {}",
                       format_count(std::max<int64_t>(to - move.bounds.start, 0), "offset"),
                       format_count(std::max<int64_t>(move.bounds.stable_end - to, 0)));
  }
  if (move.may_be_cut_earlier) {
    return fmt::format(
        "the log was cut at or before offset {}, so what came since may be passed over; to read it, set an "
        "earlier offset or a time",
        *move.cut);
  }
  if (move.cut)
    return fmt::format("the log was cut at offset {}, and what came since will be read", *move.cut);
  if (!move.from) return "restored from the table's history";
  if (to > *move.from)
    return fmt::format("gap of {}, which the table will never get", format_count(to - *move.from, "offset"));
  if (to < *move.from)
    return fmt::format("overlap of {}, which will be read again", format_count(move.furthest - to, "offset"));
  return "unchanged";
}

// A mirror takes each key's earlier changes again, but its route makes no second letter of a later one.
void warn_of_retried_changes(const Warehouse& warehouse, const ingest::TableOptions& options,
                             std::span<const ingest::OffsetMove> moves) {
  if (!options.is_routed || !options.keying.is_mirror() || !ingest::goes_back(moves)) return;
  const Result<table::Progress> progress = progress_of(warehouse, options.name);
  if (!progress || !progress->sources.contains(table::retries_source)) return;
  log::warning(
      "{}: if it has had a dead letter of its route in the overlap, and the route still rejects that record, "
      "the key's earlier change wins again. To get such letters back for a retry, set the offsets of {} too",
      options.name, options.properties.find(ingest::route_property)->second);
}

}  // namespace

Result<> show_offsets(const service::Overrides& overrides, const OffsetsArguments& arguments) {
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides));
  const Warehouse warehouse = CALVE_TRY(Warehouse::open(config, Warehouse::IfMissing::look_empty));
  json tables = json::array();
  std::vector<std::vector<std::string>> rows{
      {"TABLE", "TOPIC", "PARTITION", "NEXT OFFSET", "LOG START", "LOG END", "LAG"}};
  for (const Selected& table : CALVE_TRY(select(config, warehouse, arguments))) {
    const json partitions = CALVE_TRY(partitions_json(table, warehouse));
    tables.push_back({{"name", format_as(table.options.name)}, {"partitions", partitions}});
    for (const json& partition : partitions) {
      std::vector<std::string>& row = rows.emplace_back(std::vector{format_as(table.options.name)});
      for (const json& cell : partition) {
        row.push_back(cell.is_null() ? "-" : cell.is_string() ? cell.get<std::string>() : cell.dump());
      }
    }
  }
  fmt::print("{}", arguments.as_json ? json{{"tables", tables}}.dump(2) + "\n" : text_table(rows));
  return {};
}

Result<> set_offsets(const service::Overrides& overrides, const OffsetsArguments& arguments) {
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides));
  ingest::OffsetTarget target =
      CALVE_TRY(in_context("--to", ingest::parse_offset_target(arguments.to, system_clock().now())));
  target.partition = arguments.partition;
  const Warehouse warehouse = CALVE_TRY(Warehouse::open(
      config, arguments.dry_run ? Warehouse::IfMissing::look_empty : Warehouse::IfMissing::create));
  std::vector<Selected> tables = CALVE_TRY(select(config, warehouse, arguments));
  if (arguments.topics.empty()) CALVE_TRY(leave_out_deleted_topics(tables));
  for (const Selected& table : tables) {
    if (!table.is_configured) CALVE_TRY(check_is_ordinary(warehouse, table.options.name));
  }
  const auto move = [&](const Selected& table, bool dry_run) {
    target.leaves_out_topics = table.leaves_out_topics;
    return in_context(
        format_as(table.options.name),
        ingest::set_offsets(warehouse.environment(*table.cluster), table.options, target, dry_run));
  };
  for (const Selected& table : tables) {
    if (!table.options.is_routed || target.kind != ingest::OffsetTarget::Kind::history) continue;
    const std::vector<ingest::OffsetMove> moves = CALVE_TRY(move(table, true));
    const auto rows = table::Version::current(CALVE_TRY(warehouse.catalog().load(table.options.name)));
    CALVE_TRY(in_context(format_as(table.options.name),
                         operations::check_no_retried_row_is_ahead(warehouse.catalog(), rows, moves)));
  }
  // A target that does not suit one table moves none.
  if (tables.size() > 1 && !arguments.dry_run) {
    for (const Selected& table : tables) CALVE_TRY(move(table, true));
  }
  std::set<std::string> new_logs;
  for (const Selected& table : tables) {
    const std::vector<ingest::OffsetMove> moves = CALVE_TRY(move(table, arguments.dry_run));
    warn_of_retried_changes(warehouse, table.options, moves);
    for (const ingest::OffsetMove& moved : moves) {
      if (enters_new_log(moved, target)) new_logs.insert(moved.partition.topic);
      fmt::print("{}: {}: {} -> {}: {}\n", table.options.name, moved.partition,
                 moved.from ? std::to_string(*moved.from) : "none", moved.to.next, effect_of(moved, target));
      if (!moved.undone_from) continue;
      fmt::print("{}: {}: its rows from offsets {} to {} were rolled back, and stay out\n",
                 table.options.name, moved.partition, *moved.undone_from, moved.to.next - 1);
    }
  }
  for (const std::string& topic : new_logs) {
    if (!ingest::Erased::has_any_of(warehouse.control(), topic).value_or(true)) continue;
    log::warning(
        "{}: erased records are kept out only in the log that they were erased from. If this one has "
        "copies, as a mirror does, erase again once the tables have caught up",
        topic);
  }
  if (arguments.dry_run) fmt::print("Dry run: nothing was changed.\n");
  return {};
}

}  // namespace calve::cli
