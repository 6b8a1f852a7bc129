#include "upsert/signature.h"

#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "shape/columns.h"
#include "table/progress.h"

namespace calve::upsert {
namespace {

using nlohmann::json;

constexpr int signature_version = 1;
constexpr const char* more_settings = "has-more-settings";  // Which may change.

// These decode a key alike, wherever more than one of them decodes it at all.
std::string_view reading_of(shape::Format key_format) {
  return key_format == shape::Format::raw      ? "raw"
         : key_format == shape::Format::string ? "string"
                                               : "decoded";
}

std::string describe(const json& signature) {
  if (signature.is_null()) return "'mode: append'";
  const std::string mode = signature.at("mode");
  if (signature.contains("key")) {
    return fmt::format("'mode: {}' and 'key: [{}]'", mode,
                       fmt::join(signature["key"].get<std::vector<std::string>>(), ", "));
  }
  const std::string reading = signature.at("kafka-key");
  return fmt::format("'mode: {}' and the Kafka key{}", mode,
                     reading == "decoded" ? "" : fmt::format(" as 'key_format: {}'", reading));
}

json signature_of(const Options& options, shape::Format key_format) {
  if (!options.is_mirror() || options.is_one_off) return {};
  json signature{{"version", signature_version},
                 {"mode", options.mode == Mode::upsert ? "upsert" : "debezium"}};
  for (const std::string& column : options.key) signature["key"].push_back(fold_case(column));
  if (options.key.empty()) signature["kafka-key"] = reading_of(key_format);
  return signature;
}

Result<json> read_signature(const iceberg::TableMetadata& table) {
  const auto property = table.properties.find(signature_property);
  if (property == table.properties.end()) return json();
  json stored = json::parse(property->second);
  if (stored.at("version") == signature_version) return stored;
  return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", signature_property);
}

std::unexpected<Error> damaged(const json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", signature_property, error.what());
}

std::vector<std::string> key_columns(const Options& options) {
  if (!options.is_mirror()) return {};
  return options.key.empty() ? std::vector<std::string>{"_kafka.key"} : options.key;
}

// A new column of that name would be null in the rows that are there.
Result<> check_key_columns(const iceberg::Schema& schema, const Options& options) {
  for (const std::string& name : key_columns(options)) {
    if (schema.resolve(name)) continue;
    return fail(ErrorKind::invalid,
                "its rows are matched by {}, which another engine has renamed or dropped. Rename it back, or "
                "give the table another name to start afresh",
                printable(name));
  }
  return {};
}

}  // namespace

std::vector<iceberg::Update> plan_signature(const iceberg::TableMetadata& table, const Options& options,
                                            shape::Format key_format) {
  const std::string name(signature_property);
  const auto stored = table.properties.find(name);
  json wanted = signature_of(options, key_format);
  const Options usual;
  if (!wanted.is_null() &&
      (!options.order_by.empty() || options.delete_when || options.has_soft_deletes ||
       options.horizon != usual.horizon || options.unavailable_value != usual.unavailable_value ||
       key_format != shape::Format::automatic)) {
    wanted[more_settings] = true;
  }
  if ((stored == table.properties.end() ? "null" : stored->second) == wanted.dump()) return {};
  if (wanted.is_null()) return {iceberg::RemoveProperties{{name}}};
  return {iceberg::SetProperties{{{name, wanted.dump()}}}};
}

Result<StoredKeying> stored_keying(const iceberg::TableMetadata& table) try {
  const json stored = CALVE_TRY(read_signature(table));
  if (stored.is_null()) return StoredKeying{};
  return StoredKeying{{stored.at("mode") == "upsert" ? Mode::upsert : Mode::debezium,
                       stored.value("key", std::vector<std::string>())},
                      stored.contains(more_settings)};
} catch (const json::exception& error) {
  return damaged(error);
}

Result<> check_signature(const iceberg::TableMetadata& table, const Options& options,
                         shape::Format key_format) try {
  json stored = CALVE_TRY(read_signature(table));
  if (!stored.is_null()) stored.erase(more_settings);
  const json wanted = signature_of(options, key_format);
  if (stored.is_null() && wanted.is_null()) return {};
  // Until a key has been decoded, all are compared by their bytes.
  if (stored.contains("kafka-key") && stored["kafka-key"] == "decoded" && key_format == shape::Format::raw &&
      table.schema().find(shape::key_column) == nullptr)
    stored["kafka-key"] = "raw";
  // Until it has had a row, as when a mistyped key made every record a dead letter, there is nothing to miss.
  const table::Outcomes outcomes = CALVE_TRY(table::read_progress(table)).outcomes();
  if (outcomes.rows == 0 && (outcomes.deletes == 0 || stored == wanted)) return {};
  if (stored == wanted) return check_key_columns(table.schema(), options);
  return fail(ErrorKind::invalid,
              "its rows were written with {}, and the configuration has {}, under which they would be "
              "doubled or lost. Put it back or, to "
              "start afresh, give the table another name and drop the old one once that has caught up",
              describe(stored), describe(wanted));
} catch (const json::exception& error) {
  return damaged(error);
}

Result<> check_key_was_not_replaced(const iceberg::TableMetadata& table, const Options& options) {
  // A rebuild gives the columns new ids, and fills them.
  const int64_t rebuilt_at = CALVE_TRY(table::read_progress(table)).rebuild_sequence;
  std::set<const iceberg::Schema*> schemas{&table.schema()};
  for (const auto& snapshot : table.snapshots) {
    if (snapshot->sequence_number >= rebuilt_at)
      schemas.insert(table.find_schema(snapshot->schema_id.value_or(-1)));
  }
  schemas.erase(nullptr);
  for (const std::string& name : key_columns(options)) {
    std::set<iceberg::FieldId> ids;
    for (const iceberg::Schema* schema : schemas) {
      if (const auto spelling = schema->resolve(name)) ids.insert(schema->find(*spelling)->id);
    }
    if (ids.size() < 2) continue;
    return fail(ErrorKind::invalid,
                "its rows are matched by {}, which another engine has replaced with a new column, so some "
                "have no key. Fill it in for those rows or delete them, or give the table another name to "
                "start afresh",
                printable(name));
  }
  return {};
}

}  // namespace calve::upsert
