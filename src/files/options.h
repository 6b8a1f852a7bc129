#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/units.h"
#include "iceberg/schema.h"

namespace calve::files {

// One thing that a user can say about files: `--NAME VALUE` to a command, or `NAME=VALUE` in a query.
struct Setting {
  std::string_view name;
  std::string_view value_hint;
  std::string_view help;
};

enum class Format { csv, tsv, json, jsonl, xlsx, xls, parquet, orc, avro };
enum class DateOrder { dmy, mdy, ymd };

struct Options {
  static std::span<const Setting> settings();
  // Fails with `invalid`.
  Result<> set(std::string_view name, const std::string& value);
  // As a message tells the user to give it: "--date-order dmy", or "date-order=dmy".
  [[nodiscard]] std::string spell(std::string_view name, std::string_view value) const;

  // The settings. What is absent or empty is detected.
  std::optional<Format> format;
  std::optional<char> separator;  // A line feed, if lines are not divided.
  std::string encoding;
  std::optional<char> decimal_mark;
  std::optional<DateOrder> date_order;
  std::optional<int64_t> utc_offset_micros;  // Of times that state none. Absent, they have no zone.
  std::optional<int64_t> header_row;         // 0 if there is none.
  bool fills_short_rows = false;
  // Each set() adds one to these. Among sheets and columns, "*" is all.
  std::vector<std::string> sheets;
  std::vector<std::string> null_texts;
  std::vector<std::string> text_columns;

  bool is_from_query = false;
  // The types that the table already has or declares, by names in folded case. Text is read as those.
  std::map<std::string, iceberg::Type> known_types;
  size_t record_bytes_max = 8_MiB;
  size_t columns_max = 2000;
  // Compressed data may expand to the allowance, and beyond it to this many times its own size.
  size_t expansion_max = 250;
  size_t expansion_allowance_bytes = 64_MiB;
  size_t memory_bytes = 64_MiB;  // For all that a survey or a cursor holds, beside the pieces.
  size_t threads = 1;            // For a survey.
};

}  // namespace calve::files
