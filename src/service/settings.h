#pragma once

#include <filesystem>
#include <string>

#include "ingest/options.h"

// Values that can be given both in the file and on the command line.
namespace calve::service {

// From `base` if it is relative, or from the home folder after "~/".
std::filesystem::path resolve_path(const std::string& text, const std::filesystem::path& base);
Result<std::string> parse_location(const std::string& text, const std::filesystem::path& base);
Result<size_t> parse_memory_limit(const std::string& text);
Result<std::string> parse_brokers(const std::string& text);
Result<std::string> parse_topic(const std::string& text);
Result<catalog::TableName> parse_table_name(const std::string& text);
Result<ingest::Start> parse_start(const std::string& text);
Result<Duration> parse_freshness(const std::string& text);

}  // namespace calve::service
