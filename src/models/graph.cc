#include "models/graph.h"

#include <algorithm>

#include "base/text.h"

namespace calve::models {

Result<std::vector<size_t>> order_by_need(std::span<const Derivation> derivations) {
  std::map<std::string, size_t> by_name;
  for (size_t index = 0; index < derivations.size(); ++index)
    by_name.emplace(fold_case(format_as(derivations[index].table)), index);

  enum class Mark { unseen, on_path, placed };
  struct Visit {
    size_t index;
    size_t inputs_seen = 0;
  };
  std::vector<Mark> marks(derivations.size());
  std::vector<size_t> order;
  for (size_t start = 0; start < derivations.size(); ++start) {
    if (marks[start] == Mark::placed) continue;
    for (std::vector<Visit> path{{start}}; !path.empty();) {
      const size_t index = path.back().index;
      const Derivation& reader = derivations[index];
      marks[index] = Mark::on_path;
      if (path.back().inputs_seen == reader.inputs.size()) {
        marks[index] = Mark::placed;
        order.push_back(index);
        path.pop_back();
        continue;
      }
      const catalog::TableName& input = reader.inputs[path.back().inputs_seen++];
      const auto found = by_name.find(fold_case(format_as(input)));
      if (found == by_name.end() || marks[found->second] == Mark::placed) continue;
      if (marks[found->second] == Mark::unseen) {
        path.push_back({found->second});
        continue;
      }
      const auto cycle =
          std::ranges::subrange(std::ranges::find(path, found->second, &Visit::index), path.end()) |
          std::views::transform([&](Visit each) { return derivations[each.index].table; });
      return std::unexpected(reader.sql.locate(
          {ErrorKind::invalid,
           fmt::format("reading '{}' makes a cycle: {} -> {}; take one of these readings out", input,
                       fmt::join(cycle, " -> "), cycle.front())}));
    }
  }
  return order;
}

}  // namespace calve::models
