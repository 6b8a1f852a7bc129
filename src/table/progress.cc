#include "table/progress.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "table/own_table.h"

namespace calve::table {
namespace {

using iceberg::Snapshot;
using nlohmann::json;

constexpr int progress_version = 1;

json partition_to_json(int32_t index, const PartitionProgress& partition) {
  json stored{{"partition", index}, {"next", partition.position.next}};
  const auto put_unless = [&](const char* key, int64_t value, int64_t usual) {
    if (value != usual) stored[key] = value;
  };
  put_unless("epoch", partition.position.epoch, -1);
  put_unless("undone-end", partition.undone_end, 0);
  for (const auto& [name, count] : outcome_kinds) put_unless(name, partition.outcomes.*count, 0);
  return stored;
}

Result<Progress> progress_from_json(const std::string& text) try {
  const json stored = json::parse(text);
  if (stored.at("version") != progress_version) {
    return fail(ErrorKind::unsupported, "{} has version {}, written by a newer Calve; upgrade", progress_key,
                stored["version"].dump());
  }
  Progress progress{.snapshot_id = iceberg::SnapshotId(stored.at("snapshot-id").get<int64_t>()),
                    .sequence = stored.at("sequence"),
                    .restart_sequence = stored.at("restart-sequence")};
  progress.rebuild_sequence = stored.value("rebuild-sequence", int64_t{0});
  progress.removals = {stored.value("expired-rows", int64_t{0}), stored.value("erased-rows", int64_t{0})};
  if (stored.contains("moved-at-ms")) progress.moved_at = from_epoch_millis(stored["moved-at-ms"]);
  if (stored.contains("complete-through-us")) {
    progress.complete_through = from_epoch_micros(stored["complete-through-us"]);
  }
  for (const auto& [name, entry] : stored.at("sources").items()) {
    SourceProgress& source = progress.sources[name];
    source.identity = entry.at("identity").get<Identity>();
    for (const json& partition : entry.at("partitions")) {
      PartitionProgress& read = source.partitions[partition.at("partition")];
      read.position = {partition.at("next"), partition.value("epoch", -1)};
      read.undone_end = partition.value("undone-end", int64_t{0});
      for (const auto& [key, count] : outcome_kinds) read.outcomes.*count = partition.value(key, int64_t{0});
    }
  }
  for (const json& file : stored.value("dead-letter-files", json::array())) {
    progress.dead_letters.push_back(
        {file.at("sequence"), file.at("location"), file.at("records"), file.at("bytes")});
  }
  return progress;
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "{} is damaged: {}", progress_key, error.what());
}

bool has_progress(const Snapshot& snapshot) {
  return snapshot.summary.contains(progress_key) || snapshot.summary.contains(progress_file_key);
}

// The newest snapshot of the line with progress, or else the oldest that has not expired.
const Snapshot* walk_back(const iceberg::TableMetadata& table, const Snapshot* snapshot) {
  if (snapshot == nullptr || has_progress(*snapshot)) return snapshot;
  const std::vector<const Snapshot*> line = table.ancestry(snapshot->id);
  return *std::find_if(line.begin(), line.end() - 1,
                       [](const Snapshot* each) { return has_progress(*each); });
}

// Whether a snapshot whose parent has expired can descend from the commit that stored `progress`.
bool may_follow(const iceberg::TableMetadata& table, const Snapshot& oldest, const Progress& progress) {
  if (oldest.sequence_number <= progress.sequence) return false;
  // Some engines clear the parent of a snapshot when the parent expires.
  if (!oldest.parent_id) {
    return table.find_snapshot(progress.snapshot_id) == nullptr ||
           !std::ranges::contains(table.snapshots, oldest.sequence_number - 1, &Snapshot::sequence_number);
  }
  if (oldest.parent_id == progress.snapshot_id) return true;
  // Otherwise the parent must have come between the two.
  const auto is_between = [&](const auto& snapshot) {
    return snapshot->sequence_number > progress.sequence &&
           snapshot->sequence_number < oldest.sequence_number;
  };
  return std::ranges::count_if(table.snapshots, is_between) <
             oldest.sequence_number - progress.sequence - 1 &&
         !std::ranges::contains(table.ancestry(progress.snapshot_id), oldest.parent_id, &Snapshot::parent_id);
}

}  // namespace

int64_t Outcomes::total() const {
  int64_t sum = 0;
  for (const auto& [name, count] : outcome_kinds) sum += this->*count;
  return sum;
}

Outcomes& Outcomes::operator+=(const Outcomes& more) {
  for (const auto& [name, count] : outcome_kinds) this->*count += more.*count;
  return *this;
}

PartitionProgress Progress::at(const std::string& source, int32_t partition) const {
  const auto known = sources.find(source);
  if (known == sources.end()) return {};
  const auto found = known->second.partitions.find(partition);
  return found == known->second.partitions.end() ? PartitionProgress{} : found->second;
}

bool Progress::follows_a_source() const {
  return sources.size() > sources.count(pushed_source) + sources.count(retries_source);
}

bool Progress::is_reading_again() const {
  const auto is_behind = [](const auto& partition) {
    return partition.second.position.next < partition.second.undone_end;
  };
  return std::ranges::any_of(sources, [&](const auto& source) {
    return source.first.starts_with(topic_source_prefix) &&
           std::ranges::any_of(source.second.partitions, is_behind);
  });
}

bool Progress::follows_a_topic() const {
  return std::ranges::any_of(
      sources, [](const auto& source) { return source.first.starts_with(topic_source_prefix); });
}

bool Progress::covers(const Mark& mark) const {
  for (const auto& [source, ends] : mark.ends) {
    for (int32_t partition = 0; partition < std::ssize(ends); ++partition) {
      if (position(source, partition).next < ends[partition]) return false;
    }
  }
  return true;
}

Outcomes Progress::outcomes() const {
  Outcomes sum;
  for (const auto& [name, source] : sources) {
    for (const auto& [index, partition] : source.partitions) sum += partition.outcomes;
  }
  return sum;
}

std::string to_json(const Progress& progress) {
  json stored{{"version", progress_version},
              {"sequence", progress.sequence},
              {"restart-sequence", progress.restart_sequence},
              {"snapshot-id", progress.snapshot_id.value},
              {"sources", json::object()}};
  if (progress.rebuild_sequence > 0) stored["rebuild-sequence"] = progress.rebuild_sequence;
  if (progress.removals.expired > 0) stored["expired-rows"] = progress.removals.expired;
  if (progress.removals.erased > 0) stored["erased-rows"] = progress.removals.erased;
  if (progress.moved_at) stored["moved-at-ms"] = epoch_millis(*progress.moved_at);
  if (progress.complete_through) stored["complete-through-us"] = epoch_micros(*progress.complete_through);
  for (const auto& [name, source] : progress.sources) {
    json partitions = json::array();
    for (const auto& [index, partition] : source.partitions) {
      partitions.push_back(partition_to_json(index, partition));
    }
    stored["sources"][name] = {{"identity", source.identity}, {"partitions", std::move(partitions)}};
  }
  for (const DeadLetterFile& file : progress.dead_letters) {
    stored["dead-letter-files"].push_back({{"sequence", file.sequence},
                                           {"location", file.location},
                                           {"records", file.record_count},
                                           {"bytes", file.size_bytes}});
  }
  return stored.dump();
}

Result<Progress> read_progress(const iceberg::TableMetadata& table) {
  const auto property = table.properties.find(progress_key);
  return property == table.properties.end() ? Progress{} : progress_from_json(property->second);
}

Result<Progress> read_progress(const iceberg::TableMetadata& table, Instant now) {
  Progress progress = CALVE_TRY(read_progress(table));
  progress.complete_through = unless_in_future(progress.complete_through, now);
  return progress;
}

Result<std::optional<Progress>> read_progress_from_history(const catalog::Table& table,
                                                           const Snapshot* head) {
  const Snapshot* snapshot = walk_back(*table.metadata, head);
  if (snapshot == nullptr || !has_progress(*snapshot)) return std::nullopt;
  const auto& summary = snapshot->summary;
  if (const auto inline_record = summary.find(progress_key); inline_record != summary.end()) {
    return progress_from_json(inline_record->second);
  }
  return progress_from_json(CALVE_TRY(table.store->get(summary.find(progress_file_key)->second)));
}

bool has_lost_progress(const iceberg::TableMetadata& table) {
  return !table.properties.contains(progress_key) && !check_history(table, {});
}

Result<Progress> read_last_progress(const catalog::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (metadata.properties.contains(progress_key)) return read_progress(metadata);
  return CALVE_TRY(read_progress_from_history(table, metadata.current_snapshot())).value_or(Progress{});
}

Result<Progress> read_or_recover_progress(const catalog::Table& table) {
  return feeder_of(*table.metadata) ? read_last_progress(table) : read_progress(*table.metadata);
}

Result<> check_history(const iceberg::TableMetadata& table, const Progress& progress) {
  const Snapshot* oldest = walk_back(table, table.current_snapshot());
  const bool found = oldest != nullptr && has_progress(*oldest);
  if (progress.sequence == 0) {
    if (!found) return {};
    return fail(ErrorKind::needs_decision, "the table property {} has been removed", progress_key);
  }
  if (found ? oldest->id == progress.snapshot_id : oldest != nullptr && may_follow(table, *oldest, progress))
    return {};
  return fail(
      ErrorKind::needs_decision,
      "another engine rolled the table back or replaced it: Calve's last commit, snapshot {}, is no longer "
      "in the history of main",
      progress.snapshot_id);
}

Result<> check_nothing_picked(const iceberg::TableMetadata& table, const Snapshot* head) {
  if (head == nullptr) return {};
  for (const Snapshot* snapshot : table.ancestry(head->id)) {
    if (has_progress(*snapshot)) break;
    const auto source = snapshot->summary.find("source-snapshot-id");
    // What was staged for an audit is another engine's.
    if (source == snapshot->summary.end() || snapshot->summary.contains("published-wap-id")) continue;
    const Snapshot* picked =
        table.find_snapshot(iceberg::SnapshotId(parse_number<int64_t>(source->second).value_or(0)));
    if (picked != nullptr && !has_progress(*picked)) continue;
    return fail(ErrorKind::needs_decision,
                "snapshot {} is a cherry-pick, whose rows would double if they were read again; run `calve "
                "rollback --reread` to a snapshot before it",
                snapshot->id);
  }
  return {};
}

}  // namespace calve::table
