#include "table/difference.h"

#include <roaring/roaring64map.hh>

#include "iceberg/manifest.h"
#include "table/scan_reader.h"

namespace calve::table {
namespace {

using iceberg::ManifestFile;
using iceberg::Snapshot;
using roaring::Roaring64Map;

bool is_compaction(const Snapshot& snapshot) {
  const auto operation = snapshot.summary.find("operation");
  return operation != snapshot.summary.end() && operation->second == "replace";
}

// The manifests of data that both have, if neither has deletes that the other lacks.
Result<std::set<std::string>> unchanged_manifests(storage::ObjectStore& store, Step step) {
  std::set<std::string> unchanged;
  if (step.from == nullptr || step.to == nullptr) return unchanged;
  std::map<std::string, std::pair<int, iceberg::ManifestContent>> listings;
  for (const Snapshot* snapshot : {step.from, step.to}) {
    for (const ManifestFile& manifest : CALVE_TRY(iceberg::read_manifest_list(store, *snapshot)))
      ++listings.try_emplace(manifest.location, 0, manifest.content).first->second.first;
  }
  for (const auto& [location, listing] : listings) {
    const bool holds_data = listing.second == iceberg::ManifestContent::data;
    if (listing.first == 1 && !holds_data) return std::set<std::string>{};
    if (listing.first > 1 && holds_data) unchanged.insert(location);
  }
  return unchanged;
}

std::set<std::string> deletes_of(const FileTask& task) {
  std::set<std::string> identities;
  for (const auto& deletes : task.deletes) identities.insert(deletes->identity());
  return identities;
}

void add_rows(std::vector<FileTask>& tasks, const FileTask& task, Roaring64Map rows) {
  if (!rows.isEmpty()) tasks.emplace_back(task).only_rows = std::make_shared<Roaring64Map>(std::move(rows));
}

}  // namespace

std::vector<Step> steps_since(const iceberg::TableMetadata& table, const Snapshot* from) {
  const Snapshot* head = table.current_snapshot();
  if (from == head || (from != nullptr && head != nullptr && from->id == head->id)) return {};
  if (from == nullptr || head == nullptr) return {{from, head}};
  std::vector<const Snapshot*> line = table.ancestry(head->id);
  // Version 1 has no sequence numbers.
  if (const auto known = std::ranges::find(line, from->id, &Snapshot::id); known != line.end()) {
    line.erase(known, line.end());
  } else {
    std::erase_if(line, [&](const Snapshot* each) { return each->sequence_number <= from->sequence_number; });
  }
  if (line.empty()) return {{from, head}};
  std::vector<Step> steps;
  for (const Snapshot* snapshot : line | std::views::reverse) {
    if (snapshot->parent_id != from->id || !is_compaction(*snapshot)) steps.push_back({from, snapshot});
    from = snapshot;
  }
  return steps;
}

std::vector<Step> join_steps(std::span<const Step> steps) {
  std::vector<Step> joined;
  for (const Step& step : steps) {
    if (!joined.empty() && joined.back().to == step.from) {
      joined.back().to = step.to;
    } else {
      joined.push_back(step);
    }
  }
  return joined;
}

Result<Difference> difference_of(const catalog::Table& table, Step step) {
  const std::set<std::string> unchanged = CALVE_TRY(unchanged_manifests(*table.store, step));
  const iceberg::Schema* schema = &table.metadata->schema();
  const ScanPlan before = CALVE_TRY(plan_scan({table, step.from, schema}, {}, unchanged));
  const ScanPlan after = CALVE_TRY(plan_scan({table, step.to, schema}, {}, unchanged));
  std::map<std::string_view, const FileTask*> gone;
  for (const FileTask& task : before.tasks) gone[task.file.location] = &task;

  Difference difference;
  ScanReader reader(Version::current(table), {});
  for (const FileTask& task : after.tasks) {
    const auto earlier = gone.extract(task.file.location);
    if (!earlier) {
      difference.added.push_back(task);
    } else if (const FileTask& was = *earlier.mapped(); deletes_of(was) != deletes_of(task)) {
      const Roaring64Map had = CALVE_TRY(reader.live_positions(was));
      const Roaring64Map has = CALVE_TRY(reader.live_positions(task));
      add_rows(difference.removed, was, had - has);
      add_rows(difference.added, task, has - had);
    }
  }
  for (const FileTask& task : before.tasks) {
    if (gone.contains(task.file.location)) difference.removed.push_back(task);
  }
  return difference;
}

}  // namespace calve::table
