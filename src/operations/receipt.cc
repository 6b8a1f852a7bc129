#include "operations/receipt.h"

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "ingest/dead_letters.h"
#include "ingest/options.h"
#include "maintain/commit.h"

namespace calve::operations {
namespace {

using nlohmann::json;

constexpr const char* receipt_property = "calve.retry-receipt";

constexpr int receipt_version = 1;

std::string to_json(const Receipt& receipt) {
  std::map<kafka::Partition, json> records;
  for (const auto& [partition, offset, timestamp_ms] : receipt.letters)
    records[partition].push_back({offset, timestamp_ms});
  json stored{
      {"version", receipt_version}, {"origin", format_as(receipt.origin)}, {"letters", json::array()}};
  for (const auto& [name, count] : table::outcome_kinds) stored[name] = receipt.outcomes.*count;
  for (const auto& [partition, listed] : records) {
    stored["letters"].push_back(
        {{"topic", partition.topic}, {"partition", partition.index}, {"records", listed}});
  }
  return stored.dump();
}

Result<int64_t> position_in(const catalog::Table& table, const std::string& source) {
  return CALVE_TRY(table::read_or_recover_progress(table)).position(source, 0).next;
}

// The letters stop being counted as such where they were.
table::Outcomes as_correction(table::Outcomes outcomes) {
  outcomes.dead_letters = -outcomes.total();
  return outcomes;
}

bool has_receipt(const catalog::Table& table, const std::string& text) {
  const auto property = table.metadata->properties.find(receipt_property);
  return property != table.metadata->properties.end() && property->second == text;
}

Result<> remove_letters(const Receipt& receipt, const catalog::Table& holder,
                        maintain::Environment environment) {
  const Result<catalog::Table> letters = environment.catalog.load(ingest::dead_letter_table(receipt.origin));
  if (!letters)
    return letters.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(letters.error());
  const auto without_them = [&](const Batch& rows) -> Result<Batch> {
    std::vector<int64_t> kept;
    for (const auto [row, id] : std::views::enumerate(letter_ids(*rows))) {
      if (!receipt.letters.contains(id)) kept.push_back(row);
    }
    return std::ssize(kept) == rows->num_rows() ? rows : table::take_rows(*rows, kept);
  };
  // Once someone else has settled it, a rebuild may make letters of the same records anew.
  bool is_settled = false;
  const auto check = [&](const catalog::Table&) -> Result<> {
    const catalog::Table now =
        CALVE_TRY(table::load_same_table(environment.catalog, holder.name, holder.metadata->uuid));
    is_settled = !has_receipt(now, holder.metadata->properties.at(receipt_property));
    return is_settled ? fail(ErrorKind::conflict, "the receipt has been settled") : Result<>();
  };
  const Result<catalog::Table> revised =
      Reviser({.columns = {std::string(shape::kafka_column)}, .edit = without_them, .check = check},
              environment)
          .run(*letters);
  return revised || is_settled ? Result<>() : std::unexpected(revised.error());
}

// A route counts the letters, and its table the rows.
// While `origin` lists a file, a dead-letter table that is dropped and made again gets its letters back.
Result<int64_t> drained_from(const catalog::Table& origin, catalog::Catalog& catalog) {
  const Result<catalog::Table> letters = catalog.load(ingest::dead_letter_table(origin.name));
  if (!letters && letters.error().kind == ErrorKind::not_found) return 0;
  return position_in(CALVE_TRY(letters), table::dead_letters_source(origin.metadata->uuid));
}

Result<> correct_route(const Receipt& receipt, const catalog::Table& table,
                       maintain::Environment environment) {
  const Result<catalog::Table> route = environment.catalog.load(receipt.origin);
  if (!route) return route.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(route.error());
  const std::string source = fmt::format("{}:{}", retries_source, table.metadata->uuid);
  const int64_t counted = CALVE_TRY(position_in(*route, source));
  const int64_t retried = CALVE_TRY(position_in(table, retries_source));
  if (counted >= retried) return {};
  table::Commit commit{.advances = {{source, 0, counted, {retried}, as_correction(receipt.outcomes)}},
                       .dead_letters_drained = CALVE_TRY(drained_from(*route, environment.catalog))};
  return maintain::PatientCommitter(*route, std::move(commit), environment).run().transform([](bool) {});
}

}  // namespace

Result<std::optional<Receipt>> read_receipt(const iceberg::TableMetadata& table) try {
  const auto property = table.properties.find(receipt_property);
  if (property == table.properties.end()) return std::nullopt;
  const json stored = json::parse(property->second);
  if (stored.at("version") != receipt_version)
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", receipt_property);
  Receipt receipt{.origin = CALVE_TRY(catalog::TableName::parse(stored.at("origin").get<std::string>()))};
  for (const auto& [name, count] : table::outcome_kinds)
    receipt.outcomes.*count = stored.value(name, int64_t{0});
  for (const json& entry : stored.at("letters")) {
    for (const json& record : entry.at("records"))
      receipt.letters.insert({{entry.at("topic"), entry.at("partition")}, record.at(0), record.at(1)});
  }
  return receipt;
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", receipt_property, error.what());
}

Result<catalog::Table> settle_receipt(catalog::Table table, maintain::Environment environment) {
  while (const std::optional<Receipt> receipt = CALVE_TRY(read_receipt(*table.metadata))) {
    CALVE_TRY(remove_letters(*receipt, table, environment));
    if (receipt->origin != table.name) CALVE_TRY(correct_route(*receipt, table, environment));
    const auto is_the_same = [text = table.metadata->properties.at(receipt_property)](
                                 const catalog::Table& now) { return has_receipt(now, text); };
    const auto removal = [](int64_t) {
      return iceberg::TableChange{.updates = {iceberg::RemoveProperties{{receipt_property}}}};
    };
    table::Commit commit{.dead_letters_drained = CALVE_TRY(drained_from(table, environment.catalog)),
                         .precondition = is_the_same,
                         .extras = removal};
    CALVE_TRY(maintain::PatientCommitter(table, std::move(commit), environment).run());
    table = CALVE_TRY(table::load_same_table(environment.catalog, table.name, table.metadata->uuid));
  }
  return table;
}

Result<> add_receipt(const Receipt& receipt, const catalog::Table& settled, table::Commit& commit) {
  const int64_t retried = CALVE_TRY(position_in(settled, retries_source));
  commit.advances.push_back(
      {retries_source,
       0,
       retried,
       {retried + receipt.outcomes.total()},
       receipt.origin == settled.name ? as_correction(receipt.outcomes) : receipt.outcomes});
  const int64_t restart = CALVE_TRY(table::read_progress(*settled.metadata)).restart_sequence;
  commit.precondition = [restart](const catalog::Table& now) -> Result<bool> {
    return CALVE_TRY(table::read_progress(*now.metadata)).restart_sequence == restart;
  };
  commit.extras = [text = to_json(receipt)](int64_t) {
    return iceberg::TableChange{.updates = {iceberg::SetProperties{{{receipt_property, text}}}}};
  };
  return {};
}

}  // namespace calve::operations
