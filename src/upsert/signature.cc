#include "upsert/signature.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "table/progress.h"

namespace calve::upsert {
namespace {

using nlohmann::json;

constexpr int signature_version = 1;

// These decode a key alike, wherever more than one of them decodes it at all.
std::string_view reading_of(shape::Format key_format) {
  return key_format == shape::Format::raw      ? "raw"
         : key_format == shape::Format::string ? "string"
                                               : "decoded";
}

std::string describe(const json& signature) {
  if (signature.is_null()) return "'mode: append'";
  const std::string mode = signature.at("mode");
  if (signature.contains("key"))
    return fmt::format("'mode: {}' and 'key: [{}]'", mode,
                       fmt::join(signature["key"].get<std::vector<std::string>>(), ", "));
  const std::string reading = signature.at("kafka-key");
  return fmt::format("'mode: {}' and the Kafka key{}", mode,
                     reading == "decoded" ? "" : fmt::format(" as 'key_format: {}'", reading));
}

}  // namespace

std::optional<std::string> signature_of(const Options& options, shape::Format key_format) {
  if (!options.is_mirror()) return std::nullopt;
  json signature{{"version", signature_version},
                 {"mode", options.mode == Mode::upsert ? "upsert" : "debezium"}};
  for (const std::string& column : options.key) signature["key"].push_back(fold_case(column));
  if (options.key.empty()) signature["kafka-key"] = reading_of(key_format);
  return signature.dump();
}

Result<> check_signature(const iceberg::TableMetadata& table, const Options& options,
                         shape::Format key_format) try {
  const auto property = table.properties.find(signature_property);
  const json stored = property == table.properties.end() ? json() : json::parse(property->second);
  if (!stored.is_null() && stored.at("version") != signature_version) {
    return fail(ErrorKind::unsupported, "{} was written by a newer Calve; upgrade", signature_property);
  }
  const json wanted = json::parse(signature_of(options, key_format).value_or("null"));
  if (stored == wanted) return {};
  // Until it has had a row, as when a mistyped key made every record a dead letter, there is nothing to miss.
  const table::Outcomes outcomes = CALVE_TRY(table::read_progress(table)).outcomes();
  if (outcomes.rows == 0 && outcomes.deletes == 0) return {};
  return fail(ErrorKind::invalid,
              "its rows were written with {}, and the configuration has {}, under which they would be "
              "doubled or lost. Put it back or, to "
              "start afresh, give the table another name and drop the old one once that has caught up",
              describe(stored), describe(wanted));
} catch (const json::exception& error) {
  return fail(ErrorKind::corrupt, "the table property {} is damaged: {}", signature_property, error.what());
}

}  // namespace calve::upsert
