#include "maintain/deletion.h"

#include <unordered_set>

#include "base/units.h"
#include "delta/vectors.h"
#include "maintain/chore.h"
#include "maintain/reachability.h"

namespace calve::maintain {
namespace {

// Besides the grace period, which may be none.
constexpr Duration deferral = 5s;
constexpr int files_between_stops = 500;

// What is missing was deleted by an earlier run that was cut short, or by another engine.
Result<> unless_missing(Result<> read) {
  if (read || read.error().kind == ErrorKind::not_found) return {};
  if (read.error().kind != ErrorKind::corrupt) return read;
  return fail(ErrorKind::needs_decision, "{}; no snapshot needs that file, so remove it",
              read.error().message);
}

class Disposed {
 public:
  explicit Disposed(const Reachable& reachable)
      : reachable_(reachable),
        store_(*reachable.table().store),
        folders_(folders_of(*reachable.table().metadata)) {}

  Result<> gather(const control::Disposal& disposal) {
    for (const std::string& file : disposal.files) add(file);
    for (const std::string& list : disposal.manifest_lists) {
      add(list);
      depths_[list] = 2;
      CALVE_TRY(unless_missing(
          iceberg::read_manifest_list(store_, {.manifest_list = list}).and_then([&](const auto& manifests) {
            return gather(manifests);
          })));
    }
    return {};
  }

  // In stages. Each file goes before what leads to it, so that a run that is cut short can be repeated.
  using Stages = std::array<std::vector<std::string>, 3>;
  Result<Stages> unneeded() {
    CALVE_TRY(reachable_.spare(candidates_));
    deferred_ = CALVE_TRY(reachable_.spare_for_delta(candidates_));
    std::vector<std::string> locations = candidates_.locations();
    if (!locations.empty()) CALVE_TRY(check_successors());
    Stages stages;
    for (std::string& location : locations) {
      const auto found = depths_.find(location);
      stages.at(found == depths_.end() ? 0 : found->second).push_back(std::move(location));
    }
    return stages;
  }

  // Those that will be unneeded once the Delta log has lost some versions.
  [[nodiscard]] const std::vector<std::string>& deferred() const { return deferred_; }

 private:
  Result<> gather(const std::vector<iceberg::ManifestFile>& manifests) {
    for (const iceberg::ManifestFile& manifest : manifests) {
      if (reachable_.has_manifest(manifest.location) || !depths_.emplace(manifest.location, 1).second)
        continue;
      add(manifest.location);
      oldest_sequence_ = std::min(oldest_sequence_, manifest.sequence_number);
      if (!manifest.may_have_live_files()) continue;
      CALVE_TRY(unless_missing(
          iceberg::read_live_locations(store_, manifest, [&](std::string_view file) { add(file); })));
    }
    return {};
  }

  // What is about to go may be the last good copy of rows, so the files that have come since must be whole.
  Result<> check_successors() {
    const iceberg::TableMetadata& metadata = *reachable_.table().metadata;
    if (metadata.current_snapshot() == nullptr) return {};
    const auto check = [&](const iceberg::ManifestEntry& entry) -> Result<> {
      if (!entry.is_live() || entry.file_sequence_number < oldest_sequence_) return {};
      const auto opened = store_.open(entry.file.location);
      if (!opened && opened.error().kind == ErrorKind::unsupported) return {};
      if (!opened) return std::unexpected(opened.error());
      if ((*opened)->size() >= entry.file.size_bytes) return {};
      return fail(ErrorKind::corrupt, "{} has only {} of its {} bytes", entry.file.location,
                  (*opened)->size(), entry.file.size_bytes);
    };
    const auto manifests = iceberg::read_manifest_list(store_, *metadata.current_snapshot());
    if (!manifests) return reachable_.judge(manifests.error(), metadata.current_snapshot()->id);
    for (const iceberg::ManifestFile& manifest : *manifests) {
      if (manifest.sequence_number < oldest_sequence_) continue;
      if (const Result<> checked = iceberg::read_manifest(store_, metadata, manifest, check); !checked) {
        return reachable_.judge(checked.error(), metadata.current_snapshot()->id);
      }
    }
    return {};
  }

  // A file elsewhere was added from another table or system, which may still use it.
  void add(std::string_view location) {
    if (delta::is_vector_file(location, reachable_.table().metadata->location) ||
        std::ranges::any_of(folders_,
                            [&](const std::string& folder) { return is_within(location, folder); })) {
      candidates_.add(location);
    }
  }

  const Reachable& reachable_;
  storage::ObjectStore& store_;
  std::vector<std::string> folders_;
  Candidates candidates_;
  std::vector<std::string> deferred_;
  int64_t oldest_sequence_ = std::numeric_limits<int64_t>::max();  // Of the manifests that go.
  std::unordered_map<std::string, int> depths_;                    // 1 for a manifest, and 2 for a list.
};

}  // namespace

Result<std::string> delete_disposed_files(const catalog::Table& table, const Options& options,
                                          Environment environment, const std::stop_token& stop) {
  const Reachable reachable = CALVE_TRY(
      Reachable::find(table, options, Reachable::Disposals::spare_those_in_grace, environment, stop));
  Disposed disposed(reachable);
  for (const Reachable::Due& due : reachable.due()) CALVE_TRY(disposed.gather(due.disposal));
  const Disposed::Stages stages = CALVE_TRY(disposed.unneeded());
  if (!disposed.deferred().empty()) {
    CALVE_TRY(environment.control.add_disposal(table.metadata->uuid, {.files = disposed.deferred()},
                                               environment.clock.now() + deferral, environment.random));
  }
  int64_t count = 0;
  for (const std::vector<std::string>& stage : stages) {
    for (const auto batch : stage | std::views::chunk(files_between_stops)) {
      CALVE_TRY(check_running(stop));
      CALVE_TRY(reachable.table().store->remove_all(batch));
    }
    count += std::ssize(stage);
  }
  for (const Reachable::Due& due : reachable.due()) CALVE_TRY(environment.control.remove(due.record));
  return count == 0 ? "" : "deleted " + format_count(count, "file");
}

}  // namespace calve::maintain
