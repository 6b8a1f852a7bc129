#include "service/testing/model.h"

#include "base/testing/support.h"
#include "maintain/archive.h"
#include "service/upkeep.h"
#include "table/own_table.h"
#include "table/testing/rows.h"

namespace calve::service::testing {
namespace {

using calve::testing::must;
using ingest::TableOptions;
using kafka::Partition;
using nlohmann::json;

// Records by topic, partition and offset. One that is doubled shows twice.
using Ledger = std::multimap<std::tuple<std::string, int32_t, int64_t>, json>;

Ledger::key_type place_of(const json& row) {
  if (row["_kafka"].is_null()) return {"outside", 0, row["n"]};
  return {row["_kafka"]["topic"], row["_kafka"]["partition"], row["_kafka"]["offset"]};
}

void add_rows(Ledger& ledger, const std::vector<json>& rows) {
  for (const json& row : rows) {
    json record;
    for (const auto& [name, value] : row.items()) {
      if (!name.starts_with('_') && !value.is_null()) record[name.substr(0, name.find("__"))] = value;
    }
    ledger.emplace(place_of(row), record);
  }
}

void for_each_record(ingest::testing::Simulation& world, const TableOptions& table, const auto& visit) {
  const table::Progress progress = world.progress(table.name);
  for (const Partition& partition : world.kafka.partitions()) {
    const int64_t next = progress.position(ingest::source_of(partition.topic), partition.index).next;
    for (const auto& entry : world.kafka.log(partition).entries) {
      if (entry.offset < next) visit(Ledger::key_type(partition.topic, partition.index, entry.offset), entry);
    }
  }
}

}  // namespace

void Model::note_tag(const catalog::TableName& table, const std::string& tag) {
  tagged_[{table, tag}] = table::testing::read_rows(must(table::Version::named(world_.load(table), tag)));
}

void Model::check_rows() {
  for (const TableOptions& table : world_.tables) {
    if (world_.catalog().load(table.name)) check_rows(table);
  }
}

void Model::check_rows(const TableOptions& table) {
  const catalog::Table loaded = world_.load(table.name);
  if (std::exchange(checked_versions_[table.name], loaded.metadata_location) == loaded.metadata_location)
    return;
  const maintain::Options upkeep = upkeep_for(table.name, maintained_);
  Ledger found;
  add_rows(found, world_.rows(table.name));
  if (upkeep.archive) add_rows(found, world_.rows(upkeep.archive->table));
  int64_t rows_on_their_way = 0;
  if (const auto handover = must(maintain::pending_handover(loaded, world_.catalog()))) {
    for (const iceberg::DataFile& file : handover->files) rows_on_their_way += file.record_count;
    checked_versions_.erase(table.name);
  }

  Ledger expected;
  for (const int64_t n : appended_[table.name]) {
    if (!deleted_[table.name].contains(n)) expected.emplace(std::tuple("outside", 0, n), json{{"n", n}});
  }
  for_each_record(world_, table, [&](const auto& place, const auto& entry) {
    const json record = json::parse(entry.value.value_or("?"), nullptr, false);
    if (record.is_discarded() || deleted_[table.name].contains(record["n"])) return;
    const bool may_have_aged =
        upkeep.retention && entry.time < world_.clock.now() + 2 * world_.skew_max - upkeep.retention->age;
    if (!found.contains(place) && (may_have_aged || rows_on_their_way-- > 0)) return;
    expected.emplace(place, record);
  });
  ASSERT_LE(rows_on_their_way, 0);
  ASSERT_EQ(found, expected) << format_as(table.name);
}

// No table or worker ever claims a time while an earlier record is unaccounted for, but for its clock's
// error.
void Model::check_completeness() {
  for (size_t index = 0; index < world_.tables.size(); ++index) {
    const TableOptions& table = world_.tables[index];
    if (!world_.catalog().load(table.name)) continue;
    const table::Progress progress = world_.progress(table.name);
    std::optional<Instant> claimed = progress.complete_through;
    for (const auto& process : world_.processes()) {
      ASSERT_NE(process->report(index).state, control::TableState::stopped) << process->report(index).message;
      claimed = std::max(claimed, process->report(index).complete_through);
    }
    for (const Partition& partition : world_.kafka.partitions()) {
      if (!std::ranges::contains(table.topics, partition.topic)) continue;
      const auto& entries = world_.kafka.log(partition).entries;
      const int64_t next = progress.position(ingest::source_of(partition.topic), partition.index).next;
      const auto unread =
          std::ranges::lower_bound(entries, next, {}, &ingest::testing::FakeKafka::Entry::offset);
      ASSERT_TRUE(unread == entries.end() || unread->time + world_.skew_max >= claimed)
          << format_as(partition) << " offset " << unread->offset;
    }
  }
}

const std::set<std::string>& Model::files_of(const catalog::Table& table, const iceberg::Snapshot& snapshot) {
  const auto [known, is_new] = files_.try_emplace(snapshot.manifest_list);
  if (is_new) known->second = table::testing::files_of(table, snapshot);
  return known->second;
}

void Model::check_files_exist() {
  for (const catalog::TableName& name : must(world_.catalog().list())) {
    const catalog::Table table = world_.load(name);
    for (const auto& snapshot : table.metadata->snapshots) {
      ASSERT_NE(table.metadata->find_schema(snapshot->schema_id.value()), nullptr);
      for (const std::string& location : files_of(table, *snapshot))
        ASSERT_TRUE(table.store->open(location)) << location;
    }
  }
}

void Model::check_dead_letters_and_counts() {
  for (const TableOptions& table : world_.tables) {
    Ledger expected;
    table::Outcomes outcomes;
    for_each_record(world_, table, [&](const auto& place, const auto& entry) {
      const bool is_good = entry.value && json::accept(*entry.value);
      ++(is_good ? outcomes.rows : entry.value ? outcomes.dead_letters : outcomes.null_values);
      if (entry.value && !is_good && !upkeep_for(table.name, maintained_).retention)
        expected.emplace(place, *entry.value);
    });
    Ledger found;
    for (const json& row : world_.rows(ingest::dead_letter_table(table.name)))
      found.emplace(place_of(row), row["value"]);
    EXPECT_EQ(found, expected) << format_as(table.name);
    EXPECT_EQ(world_.progress(table.name).outcomes(), outcomes);
  }
  for (const auto& [tag, rows] : tagged_) {
    EXPECT_EQ(table::testing::read_rows(must(table::Version::named(world_.load(tag.first), tag.second))),
              rows);
  }
}

void Model::check_tidiness() {
  for (const catalog::TableName& name : must(world_.catalog().list())) {
    SCOPED_TRACE(format_as(name));
    const catalog::Table table = world_.load(name);
    if (table.metadata->current_snapshot() == nullptr) continue;
    std::set<std::string> named;
    for (const auto& snapshot : table.metadata->snapshots)
      named.insert(files_of(table, *snapshot).begin(), files_of(table, *snapshot).end());
    if (const auto feeder = table::feeder_of(*table.metadata)) {
      for (const table::DeadLetterFile& file : world_.progress(*feeder).dead_letters)
        named.insert(file.location);
    }
    for (const storage::ObjectInfo& object : must(table.store->list(table.metadata->data_folder()))) {
      EXPECT_TRUE(named.contains(object.location)) << object.location;
    }
    const maintain::Options upkeep = upkeep_for(name, maintained_);
    const std::vector<iceberg::DataFile> files = table::testing::live_files(table);
    // Ten buckets in four specs, and the days: none, and one on each side of the midnight that it all began
    // at.
    constexpr size_t partitions_max = 13;
    EXPECT_LE(files.size(), upkeep.retention || upkeep.archive ? 0 : partitions_max);
    for (const iceberg::DataFile& file : files) EXPECT_EQ(file.content, iceberg::FileContent::data);
  }
}

}  // namespace calve::service::testing
