#include "service/maintenance.h"

#include "base/log.h"
#include "base/memory_guard.h"
#include "base/ranges.h"
#include "ingest/continuity.h"
#include "ingest/ledger.h"
#include "ingest/route_offsets.h"
#include "operations/retried_rows.h"
#include "service/publication.h"
#include "service/pushing.h"
#include "service/routes.h"
#include "service/status.h"
#include "service/upkeep.h"
#include "table/lost_properties.h"
#include "table/own_table.h"

namespace calve::service {
namespace {

using maintain::Task;

constexpr int rollback_attempts_max = 20;

Result<std::vector<maintain::Options>> select(const Config& config, const Warehouse& warehouse,
                                              const std::optional<catalog::TableName>& named,
                                              bool is_dry_run) {
  if (!named && !config.maintained.empty()) {
    std::vector<maintain::Options> all = config.maintained;
    const auto listed = all | std::views::transform(&maintain::Options::name) | std::ranges::to<std::set>();
    // Finding them may drain dead letters.
    if (!is_dry_run) add_all(all, CALVE_TRY(find_pushed_tables(config, warehouse, listed)));
    return all;
  }
  std::vector<maintain::Options> selected;
  if (named) selected.emplace_back(upkeep_for(*named, config.maintained)).may_be_absent = false;
  // An archive may not exist until its table has been maintained.
  if (named && selected[0].archive)
    selected.push_back(upkeep_for(selected[0].archive->table, config.maintained));
  for (const catalog::TableName& name : CALVE_TRY(warehouse.catalog().list())) {
    const Result<catalog::Table> table = warehouse.catalog().load(name);
    if (!table && !named && table.error().kind != ErrorKind::not_found)
      log::warning("{} is left out, as it cannot be read: {}", name, table.error().message);
    if (!table || std::ranges::contains(selected, name, &maintain::Options::name)) continue;
    if (named ? table::feeder_of(*table->metadata) == named : table::is_own_table(*table->metadata)) {
      selected.push_back(upkeep_for(name, config.maintained));
    }
  }
  return selected;
}

Result<> check_can_reread(const Config& config, const maintain::Rollback& rollback) {
  for (const auto& [name, cluster] : config.clusters) {
    const auto listed = std::ranges::find(cluster.tables, rollback.table.name, &ingest::TableOptions::name);
    if (listed == cluster.tables.end() && (config.clusters.size() > 1 || !cluster.tables.empty())) continue;
    const table::Progress progress{.sources = rollback.after};
    std::vector<std::string> topics = listed == cluster.tables.end() ? topics_of(progress) : listed->topics;
    // One that is not read again may since have been deleted.
    std::erase_if(topics, [&](const std::string& topic) {
      const std::string source = ingest::source_of(topic);
      const auto stays = [&](const auto& partition) {
        return progress.position(source, partition.first) == partition.second.position;
      };
      return rollback.before.sources.contains(source) &&
             std::ranges::all_of(rollback.before.sources.at(source).partitions, stays);
    });
    if (topics.empty()) continue;
    const auto brokers = CALVE_TRY(connect(cluster));
    kafka::Positions routed;
    kafka::Cuts cuts;
    for (const auto& [topic, log] : CALVE_TRY(ingest::require(CALVE_TRY(brokers->survey(topics)), topics))) {
      for (int32_t index = 0; index < std::ssize(log.partitions); ++index) {
        const kafka::PartitionBounds& bounds = log.partitions[index];
        const table::Position after = progress.position(ingest::source_of(topic), index);
        const table::Position before = rollback.before.position(ingest::source_of(topic), index);
        if (after == before || !progress.sources.contains(ingest::source_of(topic))) continue;
        const auto [next, epoch] = after;
        // Any other table checks its own offsets when it reads on.
        if (listed != cluster.tables.end() && listed->is_routed && next > bounds.start) {
          routed[{topic, index}] = {std::min(next, bounds.end), epoch};
          if (next > bounds.end) cuts[{topic, index}] = bounds.end;
        }
        if (next >= bounds.start || next == before.next) continue;
        return fail(ErrorKind::needs_decision,
                    "Kafka no longer has offsets {} to {} of {}, so their rows could not be made again; "
                    "choose a later "
                    "snapshot, or --skip",
                    next, bounds.start - 1, kafka::Partition{topic, index});
      }
    }
    for (const auto& [partition, cut] : CALVE_TRY(brokers->find_cuts(routed))) cuts[partition] = cut;
    if (!cuts.empty()) {
      return fail(
          ErrorKind::needs_decision,
          "snapshot {} had read past offset {} of {}, where the log was cut afterwards; choose an earlier "
          "or a later one, or --skip",
          rollback.target->id, cuts.begin()->second, cuts.begin()->first);
    }
  }
  return {};
}

// A routed table reads again only what its route does.
Result<> rewind_route(const Config& config, const Warehouse& warehouse, const maintain::Rollback& rollback,
                      bool dry_run) {
  const iceberg::Properties& properties = rollback.table.metadata->properties;
  const auto property = properties.find(ingest::route_property);
  if (property == properties.end()) return {};
  const catalog::TableName route = CALVE_TRY(catalog::TableName::parse(property->second));
  const table::Progress after{.sources = rollback.after};
  std::vector<ingest::OffsetMove> moves;
  for (const std::string& topic : topics_of(rollback.before)) {
    for (const auto& [index, partition] : rollback.before.sources.at(ingest::source_of(topic)).partitions) {
      moves.push_back(
          {{topic, index}, partition.position.next, after.position(ingest::source_of(topic), index)});
    }
  }
  const auto target = CALVE_TRY(table::Version::named(rollback.table, fmt::to_string(rollback.target->id)));
  CALVE_TRY(operations::check_no_retried_row_is_ahead(warehouse.catalog(), target, moves));
  if (!rollback.rereads) return {};
  CALVE_TRY(ingest::check_not_running(warehouse.services(), route));
  const auto configured = std::ranges::find_if(
      config.routes, [&](const RouteConfig& each) { return each.options->name == route; });
  CALVE_TRY(ingest::check_rule_is_unchanged(
      warehouse.services(), route, configured == config.routes.end() ? nullptr : &configured->options->rule,
      moves));
  return dry_run ? Result<>() : ingest::lower_floor(warehouse.services(), route, rollback.table.name, moves);
}

FileTally tally(const maintain::Inventory& inventory, int64_t target_bytes) {
  maintain::LiveFiles files = inventory.data_files();
  const auto middle = files.begin() + std::ssize(files) / 2;
  std::ranges::nth_element(files, middle, {},
                           [](maintain::LiveFile entry) { return entry->file.size_bytes; });
  decltype(FileTally::by_size) by_size{};
  for (const maintain::LiveFile entry : files) {
    size_t index = 0;
    while (index + 1 < by_size.size() && entry->file.size_bytes >= FileTally::size_bound(index)) ++index;
    ++by_size.at(index);
  }
  return {.data_files = std::ssize(files),
          .small_files = std::ranges::count_if(
              files, [&](maintain::LiveFile entry) { return maintain::is_small(entry, target_bytes); }),
          .bytes = maintain::total_bytes(files),
          .median_bytes = files.empty() ? 0 : (*middle)->file.size_bytes,
          .delete_files = std::ssize(inventory.delete_files()),
          .manifests = std::ssize(inventory.manifests()),
          .by_size = by_size};
}

void describe_limits(const maintain::Options& options, std::vector<std::string>& notes) {
  if (options.archive) {
    notes.push_back(fmt::format("rows whose {} is older than {} move to {}", options.archive->limit.column,
                                format_duration(options.archive->limit.age), options.archive->table));
  }
  if (options.retention) {
    notes.push_back(fmt::format("rows whose {} is older than {} are dropped", options.retention->column,
                                format_duration(options.retention->age)));
  }
  if (!options.runs_in_background) notes.emplace_back("maintained only by `calve maintain`");
}

}  // namespace

Result<> maintain_now(const Config& config, const MaintainRequest& request,
                      const maintain::Keeper::Listener& listener) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  const MemoryGuard memory_guard(config.memory_limit);
  // With no ingestion beside it, a rewrite has that share of the memory too.
  return maintain_now(config, warehouse, rewrite_bytes_for(config.memory_limit) * 2, request, listener);
}

Result<> maintain_now(const Config& config, const Warehouse& warehouse, size_t memory_bytes,
                      const MaintainRequest& request, const maintain::Keeper::Listener& listener) {
  const maintain::Environment environment = warehouse.environment(memory_bytes);
  const Config whole = CALVE_TRY(with_routed_tables(config, warehouse, request.table));
  for (const maintain::Options& options :
       CALVE_TRY(select(whole, warehouse, request.table, request.dry_run))) {
    bool has_news = false;
    const auto tell = [&](const catalog::TableName&, Task task, const Result<std::string>& outcome) {
      if (outcome == "") return;
      has_news = true;
      listener(options.name, task, outcome);
    };
    maintain::Keeper keeper(options, maintain::Request{request.lays_out_old_data}, environment, tell);
    if (request.dry_run) {
      for (const maintain::Chore& chore : keeper.survey())
        tell(options.name, chore.task, chore.look_closer ? chore.look_closer() : chore.description);
    } else {
      // Before, so that nothing is kept only for the log's sake; and after, for what maintenance commits.
      const Result<std::string> published = publish_now(warehouse, options);
      tell(options.name, Task::delta, published);
      keeper.run();
      if (published) tell(options.name, Task::delta, publish_now(warehouse, options));
    }
    if (!has_news && !keeper.metadata_location().empty()) listener(options.name, Task::table, "");
  }
  return {};
}

Result<maintain::Rollback> roll_back(const Config& config, const catalog::TableName& name,
                                     const std::string& to, std::optional<maintain::UndoneRecords> undone,
                                     bool dry_run) {
  const Warehouse warehouse = CALVE_TRY(Warehouse::open_original(config));
  if (!dry_run)
    CALVE_TRY(table::restore_lost_properties(warehouse.catalog(), CALVE_TRY(warehouse.catalog().load(name))));
  std::string target = to;
  // Workers that are still committing make this lose races, and each time it looks again.
  for (int attempts = 1;; ++attempts) {
    maintain::Rollback rollback = CALVE_TRY(maintain::plan_rollback(CALVE_TRY(warehouse.catalog().load(name)),
                                                                    target, undone, system_clock().now()));
    target = fmt::to_string(rollback.target->id);
    if (rollback.table.metadata->properties.contains(ingest::ledger_property)) {
      return fail(ErrorKind::invalid, "{} is a route, which has no rows; roll its tables back", name);
    }
    if (attempts == 1 && undone == maintain::UndoneRecords::reread)
      CALVE_TRY(check_can_reread(CALVE_TRY(with_routed_tables(config, warehouse, name)), rollback));
    if (attempts == 1) CALVE_TRY(rewind_route(config, warehouse, rollback, dry_run));
    const Result<> done = dry_run ? Result<>() : maintain::roll_back(rollback, warehouse.environment(0));
    if (done) {
      publish_changes(config, warehouse);
      return rollback;
    }
    if (done.error().kind != ErrorKind::conflict || attempts == rollback_attempts_max)
      return std::unexpected(done.error());
  }
}

Result<std::optional<UpkeepStatus>> read_upkeep_status(const Warehouse& warehouse,
                                                       maintain::Options options) {
  const Result<catalog::Table> table = warehouse.catalog().load(options.name);
  if (!table && table.error().kind == ErrorKind::not_found && options.may_be_absent) return std::nullopt;
  if (table && options.feeder && table::feeder_of(*table->metadata) != options.feeder) return std::nullopt;
  UpkeepStatus status{options.name};
  int64_t target_bytes = 0;
  if (table) {
    const iceberg::TableMetadata& metadata = *table->metadata;
    status.tasks = CALVE_TRY(warehouse.control().maintenance_report(metadata.uuid));
    status.tasks.erase(format_as(Task::table));
    status.snapshots = std::ssize(metadata.snapshots);
    if (const auto* head = metadata.current_snapshot())
      status.history_since = metadata.ancestry(head->id).back()->timestamp;
    target_bytes = maintain::target_file_bytes(metadata);
  }
  options.runs_in_background = true;
  maintain::Keeper keeper(std::move(options), std::nullopt, warehouse.environment(0),
                          [&](const catalog::TableName&, Task task, const Result<std::string>& outcome) {
                            status.tasks[format_as(task)].error = outcome.error().message;
                          });
  for (const maintain::Chore& chore : keeper.survey())
    status.pending[format_as(chore.task)] = chore.description;
  status.files = tally(keeper.inventory(), target_bytes);
  return status;
}

Result<> check_upkeep(const Warehouse& warehouse, const maintain::Options& options,
                      std::vector<std::string>& notes) {
  const Result<catalog::Table> table = warehouse.catalog().load(options.name);
  if (!table && table.error().kind == ErrorKind::not_found && !options.may_be_absent) {
    return fail(ErrorKind::invalid,
                "there is no such table to maintain; to have Calve create and fill it, add 'topic: NAME'");
  }
  if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
  iceberg::TableMetadata metadata =
      table ? *table->metadata : iceberg::TableMetadata{.properties = table::own_table_properties()};
  for (const auto& [key, value] : options.properties) metadata.properties[key] = value;
  const maintain::Policy policy = CALVE_TRY(maintain::Policy::of(options, metadata));
  notes.push_back(maintain::describe_history(policy, options.freshness));
  describe_limits(options, notes);
  CALVE_TRY(check_publication(warehouse, options, notes));
  if (!table) return {};

  Result<> verdict;
  maintain::Options surveyed = options;
  surveyed.runs_in_background = true;
  maintain::Keeper keeper(surveyed, std::nullopt, warehouse.environment(0),
                          [&](const catalog::TableName&, Task task, const Result<std::string>& outcome) {
                            // A column of a table that is being fed may be yet to come.
                            if (task == Task::layout && options.freshness)
                              return notes.push_back(outcome.error().message);
                            if (verdict) verdict = std::unexpected(outcome.error());
                          });
  for (const maintain::Chore& chore : keeper.survey()) {
    const bool is_news = chore.task == Task::layout ? !options.freshness : chore.task <= Task::retention;
    if (is_news) notes.push_back("would " + chore.description);
  }
  return verdict;
}

}  // namespace calve::service
