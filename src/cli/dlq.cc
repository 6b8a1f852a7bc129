#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/text.h"
#include "base/time_text.h"
#include "cli/commands.h"
#include "cli/text_table.h"
#include "service/definitions.h"
#include "service/repairs.h"

namespace calve::cli {
namespace {

using json = nlohmann::ordered_json;
using operations::Letter;

Result<operations::LetterFilter> filter_of(const LetterArguments& arguments) {
  std::vector<std::string> codes;
  for (int code = 0; !decode::is_stop(static_cast<decode::RejectCode>(code)); ++code)
    codes.emplace_back(to_string(static_cast<decode::RejectCode>(code)));
  for (const std::string& code : arguments.codes) {
    if (!std::ranges::contains(codes, code)) {
      return fail(ErrorKind::invalid, "--code: there is no '{}'; did you mean '{}'?", excerpt(code),
                  nearest(code, codes));
    }
  }
  return operations::LetterFilter{arguments.codes, arguments.topic, arguments.partition, arguments.offset};
}

std::string time_of(const Letter& letter) {
  return letter.id.timestamp_ms < 0 ? "-" : format_instant(from_epoch_millis(letter.id.timestamp_ms));
}

json bytes_json(std::string_view bytes) { return bytes.data() == nullptr ? json() : json(to_base64(bytes)); }

void print_letter_json(const Letter& letter, bool with_bytes) {
  json entry{{"topic", letter.id.partition.topic},
             {"partition", letter.id.partition.index},
             {"offset", letter.id.offset},
             {"timestamp", letter.id.timestamp_ms < 0 ? json() : json(time_of(letter))},
             {"error_code", letter.code},
             {"error", letter.error}};
  if (with_bytes) {
    entry.update({{"key", bytes_json(letter.record.key)},
                  {"value", bytes_json(letter.record.value)},
                  {"headers", json::array()}});
    for (const auto& [key, value] : letter.record.headers)
      entry["headers"].push_back({{"key", key}, {"value", bytes_json(value)}});
  }
  fmt::print("{}\n", entry.dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string bytes_text(std::string_view bytes) {
  return bytes.data() == nullptr ? "(null)" : printable(bytes);
}

void print_whole(const Letter& letter) {
  fmt::print("offset {} of {}, at {}\n  error:  {}: {}\n  key:    {}\n", letter.id.offset,
             printable(format_as(letter.id.partition)), time_of(letter), printable(letter.code),
             printable(letter.error), bytes_text(letter.record.key));
  for (const auto& [key, value] : letter.record.headers)
    fmt::print("  header: {}: {}\n", printable(key), bytes_text(value));
  fmt::print("  value:  {}\n", bytes_text(letter.record.value));
}

}  // namespace

Result<> list_letters(const service::Overrides& overrides, const LetterArguments& arguments) {
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides));
  const int64_t limit = arguments.limit.value_or(arguments.as_json ? 0 : 20);
  std::vector<std::vector<std::string>> rows{{"TOPIC", "PARTITION", "OFFSET", "TIME", "CODE", "ERROR"}};
  std::map<std::string, int64_t> counts;
  int64_t total = 0;
  CALVE_TRY(service::list_letters(
      config, arguments.table, CALVE_TRY(filter_of(arguments)), [&](const Letter& letter) {
        ++counts[printable(letter.code)];
        if (++total > limit && limit > 0) return !arguments.as_json;
        if (arguments.as_json) return print_letter_json(letter, false), true;
        rows.push_back({printable(letter.id.partition.topic), std::to_string(letter.id.partition.index),
                        std::to_string(letter.id.offset), time_of(letter), printable(letter.code),
                        printable(excerpt(letter.error, 200))});
        return true;
      }));
  if (arguments.as_json) return {};
  if (total > 0) fmt::print("{}\n", text_table(rows));
  fmt::print("{}", format_count(total, "dead letter"));
  for (const auto& [code, count] : counts)
    fmt::print("{} {} {}", code == counts.begin()->first ? ":" : ",", format_count(count), code);
  fmt::print("{}\n", total >= std::ssize(rows) ? "; for more than the first, use --limit" : "");
  return {};
}

Result<> show_letters(const service::Overrides& overrides, const LetterArguments& arguments) {
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides));
  const int64_t limit = arguments.limit.value_or(arguments.offset && !arguments.as_raw ? 0 : 1);
  int64_t shown = 0;
  CALVE_TRY(service::list_letters(config, arguments.table, CALVE_TRY(filter_of(arguments)),
                                  [&](const Letter& letter) {
                                    if (arguments.as_raw) {
                                      fmt::print("{}", letter.record.value);
                                    } else if (arguments.as_json) {
                                      print_letter_json(letter, true);
                                    } else {
                                      print_whole(letter);
                                    }
                                    return ++shown != limit;
                                  }));
  if (shown > 0) return {};
  return fail(ErrorKind::not_found, "there is no such dead letter; see `calve dlq list`");
}

Result<> retry_letters(const service::Overrides& overrides, const LetterArguments& arguments) {
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides));
  const operations::Retried retried =
      CALVE_TRY(service::retry_letters(config, arguments.table, CALVE_TRY(filter_of(arguments))));
  for (const auto& [table, rows] : retried.rows)
    fmt::print("{}: {} landed\n", table, format_count(rows, "row"));
  const table::Outcomes& outcomes = retried.outcomes;
  for (const auto& [count, fate] :
       {std::pair(outcomes.null_values, "turned out to be null"),
        std::pair(outcomes.deletes, "deleted a row"),
        std::pair(outcomes.superseded, "changed nothing, being older than the row"),
        std::pair(outcomes.duplicates, "turned out to be there already"),
        std::pair(retried.outdated, "got a row on being read again"),
        std::pair(retried.awaited, "will be read again"),
        std::pair(retried.held, "can be retried once the route's tables have caught up")}) {
    if (count > 0) fmt::print("{} {}\n", format_count(count, "record"), fate);
  }
  for (const auto& [code, failure] : retried.failures) {
    fmt::print("{} still bad, as {}; the first: {}\n", format_count(failure.count, "record"), to_string(code),
               printable(failure.first_reason));
  }
  if (retried.rows.empty() && retried.failures.empty() &&
      retried.outdated + retried.awaited + retried.held == 0)
    fmt::print("There is nothing to retry.\n");
  return {};
}

Result<> discard_letters(const service::Overrides& overrides, const LetterArguments& arguments) {
  if (!arguments.is_for_all && arguments.codes.empty() && !arguments.topic && !arguments.partition &&
      !arguments.offset) {
    return fail(ErrorKind::invalid,
                "say which to give up, with --code, --topic, --partition or --offset; or pass --all");
  }
  const service::Config config = CALVE_TRY(service::load_whole_config(overrides));
  const int64_t count =
      CALVE_TRY(service::discard_letters(config, arguments.table, CALVE_TRY(filter_of(arguments))));
  fmt::print("Discarded {}.\n", format_count(count, "dead letter"));
  return {};
}

}  // namespace calve::cli
