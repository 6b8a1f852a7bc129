#include "ingest/classifier.h"

namespace calve::ingest {

using decode::Reject;
using decode::RejectCode;

namespace {

// Debezium's null values need no table, since each follows a delete that names one.
bool has_upserts(const RouteOptions& route) {
  const auto is_upsert = [](const TableOptions& table) { return table.keying.mode == upsert::Mode::upsert; };
  return is_upsert(route.usual) || std::ranges::any_of(route.overrides | std::views::values, is_upsert);
}

}  // namespace

std::pair<const Rule*, size_t> Classifier::rule_at(const RecordChunk& chunk, size_t begin) const {
  if (readers.size() == 1 || begin == chunk.size()) return {&route->rule, chunk.size()};
  const auto rule_of = [&](size_t index) -> const Rule& {
    const Decision* decision = ledger.find(chunk.partition_of(index), chunk.offset(index));
    return decision != nullptr ? decision->rule : route->rule;
  };
  const Rule& rule = rule_of(begin);
  size_t end = begin + 1;
  while (end < chunk.size() && rule_of(end) == rule) ++end;
  return {&rule, end};
}

std::optional<Reject> Classifier::refusal_of(const catalog::TableName& table) const {
  if (ledger.tables.contains(table)) return std::nullopt;
  if (const Result<> free = route->check_is_free(table); !free)
    return Reject{0, RejectCode::unroutable, free.error().message};
  if (foreign_tables.contains(table)) {
    return Reject{
        0, RejectCode::unroutable,
        fmt::format(
            "the table {} exists, and this route did not make it; to let it in, name it under 'overrides'",
            table)};
  }
  if (ledger.tables.size() < route->tables_max) return std::nullopt;
  return Reject{0, RejectCode::too_many_tables,
                fmt::format("it would need the table {}, and max_tables is {}", table, route->tables_max)};
}

Classified Classifier::classify(const RecordChunk& chunk, size_t begin) const {
  const auto [rule, rule_end] = rule_at(chunk, begin);
  Classified result = readers.at(*rule)->read(chunk, begin, rule_end);
  if (result.needs_fitting) return result;
  const auto is_admitted =
      result.tables |
      std::views::transform([&](const auto& table) { return ledger.tables.contains(table); }) |
      std::ranges::to<std::vector>();
  std::vector<Reject> unread = std::exchange(result.rejects, {});
  auto next_unread = unread.begin();

  size_t index = begin;
  for (const RecordChunk::Run& run : chunk.runs()) {
    const int64_t decided =
        progress.position(decided_source_of(run.partition.topic), run.partition.index).next;
    for (; index < std::min(run.end, result.end); ++index) {
      int32_t& choice = result.choices[index - begin];
      const bool is_new = chunk.offset(index) >= decided;
      const Decision* decision = is_new ? nullptr : ledger.find(run.partition, chunk.offset(index));
      std::optional<Reject> reject;
      if (next_unread != unread.end() && next_unread->record == index) reject = std::move(*next_unread++);
      if (choice == Classified::no_table && !reject && is_new && has_upserts(*route)) {
        reject = Reject{0, RejectCode::unroutable,
                        "its value is null, so nothing says which table has the row to delete; route by a "
                        "header, or use 'delete_when'"};
      }
      if (choice != Classified::no_table && !is_admitted[choice]) {
        reject = refusal_of(result.tables[choice]);
        if (!reject && is_new) return {.needs_fitting = true};
        if (!reject)
          reject = Reject{.reason = fmt::format("it now names the table {}", result.tables[choice])};
      }
      const bool was_unroutable = decision != nullptr && decision->is_unroutable(chunk.offset(index));
      if (reject || was_unroutable) choice = Classified::no_table;
      // With no decision left, it lies below an earlier floor and is read again for one table's sake.
      if (!reject || was_unroutable || (!is_new && decision == nullptr)) continue;
      result.rejects.push_back(
          {index, is_new ? reject->code : RejectCode::lost_route, std::move(reject->reason)});
    }
  }
  return result;
}

}  // namespace calve::ingest
