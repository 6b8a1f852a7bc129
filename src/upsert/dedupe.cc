#include "upsert/dedupe.h"

#include <cstring>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

namespace calve::upsert {

int64_t time_in_order(std::string_view order) {
  int64_t time = 0;
  std::memcpy(&time, order.begin(), sizeof time);
  return time;
}

Result<Resolution> drop_duplicates(KeyIndex& index, Duration window, ChangeGroup group,
                                   std::span<const Image> changes, Verdicts& verdicts) {
  absl::flat_hash_map<std::string_view, uint32_t> numbers(changes.size());
  std::vector<std::string_view> keys;
  std::vector<uint32_t> key_of_change;
  key_of_change.reserve(changes.size());
  for (const Image change : changes) {
    const auto [entry, is_new] =
        numbers.try_emplace(group[change.source]->keys[change.position], keys.size());
    if (is_new) keys.push_back(entry->first);
    key_of_change.push_back(entry->second);
  }
  absl::btree_set<std::pair<size_t, iceberg::Int128>> seen;  // Keys with their times.
  CALVE_TRY(index.find(
      keys, [&](size_t key, RowAddress, const Note& note) { seen.emplace(key, time_in_order(note.order)); }));

  Resolution resolution;
  for (const auto [change, key] : std::views::zip(changes, key_of_change)) {
    const std::string_view order = group[change.source]->orders[change.position];
    const iceberg::Int128 time = time_in_order(order);
    const auto nearest = seen.lower_bound({key, time - window.count()});
    const bool is_duplicate =
        nearest != seen.end() && nearest->first == key && nearest->second <= time + window.count();
    verdicts[change.source][change.position] = is_duplicate ? Verdict::duplicate : Verdict::row;
    if (is_duplicate) continue;
    seen.insert(nearest, {key, time});
    resolution.drafts.push_back({IndexedFile::Kind::rows, {keys[key], order}, change, change});
  }
  return resolution;
}

}  // namespace calve::upsert
