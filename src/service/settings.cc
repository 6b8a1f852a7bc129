#include "service/settings.h"

#include <algorithm>

#include "base/text.h"
#include "base/time_text.h"
#include "base/variables.h"
#include "storage/local_store.h"
#include "storage/location.h"

namespace calve::service {

std::filesystem::path resolve_path(const std::string& text, const std::filesystem::path& base) {
  const std::string home = variable("HOME");
  return text.starts_with("~/") && !home.empty() ? home + text.substr(1) : (base / text).native();
}

Result<std::string> parse_location(const std::string& text, const std::filesystem::path& base) {
  if (!text.contains("://") && !text.starts_with("file:"))
    return storage::local_location(resolve_path(text, base));
  const Result<storage::Address> address = storage::Address::parse(text);
  if (!address) return fail(ErrorKind::invalid, "{}", address.error().message);
  if (address->vendor == storage::Vendor::local) return storage::local_location("/" + address->key);
  std::string location = text.substr(0, text.find_last_not_of('/') + 1);
  // What follows a question mark may be a token.
  if (!storage::is_at_or_inside(location, location) || location.find_first_of("?#") != std::string::npos) {
    return fail(ErrorKind::invalid,
                "a location in a bucket has no '..', '//', '?' or '#'; credentials go under 'storage'");
  }
  return location;
}

Result<size_t> parse_memory_limit(const std::string& text) {
  const size_t bytes = CALVE_TRY(parse_bytes(text));
  if (bytes < 128_MiB) {
    return fail(ErrorKind::invalid, "{} is too little; Calve needs at least 128MiB", format_bytes(bytes));
  }
  return bytes;
}

Result<std::string> parse_brokers(const std::string& text) {
  std::string brokers;
  for (const std::string& part : split(text, ',')) {
    const std::string_view broker = trim(part);
    if (broker.empty()) continue;
    const size_t colon = broker.ends_with(']') ? std::string_view::npos : broker.rfind(':');
    if (broker.contains(' ') ||
        (colon != std::string_view::npos && !parse_number<uint16_t>(broker.substr(colon + 1)))) {
      return fail(ErrorKind::invalid, "'{}' is not a broker; write HOST:PORT, with commas between several",
                  excerpt(broker));
    }
    brokers.append(brokers.empty() ? "" : ",").append(broker);
  }
  if (brokers.empty()) return fail(ErrorKind::invalid, "no broker is named; write HOST:PORT");
  return brokers;
}

Result<std::string> parse_topic(const std::string& text) {
  const auto is_legal = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  if (!text.empty() && text.size() <= 249 && std::ranges::all_of(text, is_legal)) return text;
  return fail(ErrorKind::invalid,
              "'{}' is not a topic's name, which has only letters, digits, '.', '_' and '-'{}", excerpt(text),
              text.contains(',') ? "; give several topics as a list" : "");
}

Result<catalog::TableName> parse_table_name(const std::string& text) {
  catalog::TableName table = CALVE_TRY(catalog::TableName::parse(text));
  if (fold_case(table.name).ends_with(ingest::dead_letter_suffix)) {
    return fail(ErrorKind::invalid, "names that end in {} are for dead letters, so {} needs another",
                ingest::dead_letter_suffix, table);
  }
  // With its suffixes it is also the name of a file.
  if (format_as(table).size() > 240) {
    return fail(ErrorKind::invalid, "a table's name has 240 characters at most");
  }
  return table;
}

Result<ingest::Start> parse_start(const std::string& text) {
  using Kind = ingest::Start::Kind;
  if (fold_case(text) == "earliest") return ingest::Start{Kind::earliest};
  if (fold_case(text) == "latest") return ingest::Start{Kind::latest};
  if (const auto time = parse_instant(text, system_clock().now())) return ingest::Start{Kind::time, *time};
  return fail(ErrorKind::invalid,
              "'{}' is none of earliest, latest, or a time like 2026-01-05T09:30:00Z or '2h ago'",
              excerpt(text));
}

Result<Duration> parse_freshness(const std::string& text) {
  const Duration freshness = CALVE_TRY(parse_duration(text));
  if (freshness < 100ms || freshness > 24h) return fail(ErrorKind::invalid, "it must be from 100ms to 24h");
  return freshness;
}

}  // namespace calve::service
