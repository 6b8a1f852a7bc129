#include "decode/options.h"

#include "base/text.h"

namespace calve::decode {

std::vector<std::string> Options::vital_keys(const ColumnPath& path, size_t leaves) const {
  // One may lie in a struct as wide as a table, and each spelling and type of a key takes a column.
  constexpr size_t spare_leaves = 100;
  std::vector<std::string> keys;
  if (leaves >= 2 * columns_max + spare_leaves) return keys;
  std::string prefix;
  for (const std::string& step : path) prefix += fold_case(step) + ".";
  for (const std::string& name : vital_fields | std::views::transform(fold_case)) {
    if (!name.starts_with(prefix)) continue;
    const std::string rest = name.substr(prefix.size());
    keys.insert(keys.end(), {rest, rest.substr(0, rest.find('.'))});
  }
  return keys;
}

}  // namespace calve::decode
