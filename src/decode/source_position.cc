#include "decode/source_position.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace calve::decode {
namespace {

using Fact = ChangeEvent::Fact;

constexpr size_t head_bytes = 1 + sizeof(int64_t);
constexpr int64_t latest_time_ms = 253'402'300'799'999;
// A change that is sent again keeps its time. So one that is this much later than the row, and yet has a
// lower position, is from a log that has begun anew, as after a restore.
constexpr int64_t new_log_after_ms = 60'000;

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

bool is_plain(std::string_view text) {
  return !text.empty() && text.size() <= 200 &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

void append_lsn(std::string& bytes, uint64_t lsn) {
  fmt::format_to(std::back_inserter(bytes), "{:08X}/{:08X}", lsn >> 32, lsn & 0xFFFF'FFFF);
}

// A row is locked until its transaction ends, so the changes to one row have rising LSNs, whatever those of
// others do.
void append_postgres(std::string& bytes, const ChangeEvent& event) {
  const auto lsn = static_cast<uint64_t>(*event[Fact::lsn].number);
  bytes.append(postgres_log) += '\0';
  append_lsn(bytes, lsn);
  bytes += '\0';
  // The LSN of the commit before, and its own: ["24023128","24023256"]. The first transaction has null for
  // the former.
  std::string_view sequence = event[Fact::sequence].text;
  if (sequence.empty() || event.op == "r") return;
  std::string_view first = take_until(sequence, ',');
  take_until(first, '"');
  append_lsn(bytes, std::max(parse_number<uint64_t>(take_until(first, '"')).value_or(UINT64_MAX), lsn));
}

// A GTID, "uuid:23" or MariaDB's "0-1-23", is the same on every server. The place in a file is not.
void append_mysql(std::string& bytes, const ChangeEvent& event) {
  const std::string_view gtid = event[Fact::gtid].text;
  const std::string_view file = event[Fact::file].text;
  const size_t last_mark = gtid.find_last_of(":-");
  const auto transaction = is_plain(gtid) && !gtid.contains(',')
                               ? parse_number<uint64_t>(gtid.substr(last_mark + 1))
                               : std::nullopt;
  const auto out = std::back_inserter(bytes);
  if (transaction && (gtid.contains(':') ? gtid[last_mark] == ':' : gtid.contains('-'))) {
    fmt::format_to(out, "mysql:{}{}{:020} {} ",
                   gtid.substr(0, gtid.contains(':') ? last_mark : gtid.find('-')), '\0', *transaction, file);
  } else {
    fmt::format_to(out, "mysql:{}{}{:0>10}:", event[Fact::server_id].number.value_or(0), '\0',
                   file.substr(file.rfind('.') + 1));
  }
  fmt::format_to(out, "{:012}:{:06}", event[Fact::pos].number.value_or(0),
                 event[Fact::row].number.value_or(0));
}

// A position is one word, or three: a transaction, a file, and a place that counts only within that file.
std::partial_ordering compare_positions(std::string_view left, std::string_view right) {
  if (const auto order = take_until(left, ' ') <=> take_until(right, ' '); order != 0) return order;
  return take_until(left, ' ') == take_until(right, ' ') ? left <=> right : std::partial_ordering::unordered;
}

}  // namespace

SourcePosition SourcePosition::parse(std::string_view bytes) {
  if (bytes.size() < head_bytes) return {};
  int64_t time_ms = 0;
  std::memcpy(&time_ms, &bytes[1], sizeof time_ms);
  std::string_view rest = bytes.substr(head_bytes);
  return {bytes[0], time_ms > 0 && time_ms <= latest_time_ms ? std::optional(time_ms) : std::nullopt,
          take_until(rest, '\0'), take_until(rest, '\0'), rest};
}

void SourcePosition::append_to(std::string& bytes) const {
  const int64_t time = time_ms.value_or(0);
  (bytes += op).append(reinterpret_cast<const char*>(&time), sizeof time);
  if (!position.empty()) (bytes.append(log) += '\0').append(position);
}

void append_source_position(std::string& bytes, const ChangeEvent& event) {
  SourcePosition{event.op[0], event[Fact::ts_ms].number}.append_to(bytes);
  const auto out = std::back_inserter(bytes);
  const std::string_view commit_lsn = event[Fact::commit_lsn].text;
  const std::string_view change_lsn = event[Fact::change_lsn].text;
  if (event[Fact::lsn].number > 0) {
    append_postgres(bytes, event);
  } else if (is_plain(event[Fact::file].text)) {
    append_mysql(bytes, event);
  } else if (is_plain(commit_lsn)) {
    fmt::format_to(out, "sqlserver{}{}/{}", '\0', commit_lsn, is_plain(change_lsn) ? change_lsn : "");
  } else if (const auto scn = parse_number<uint64_t>(event[Fact::commit_scn].text)) {
    fmt::format_to(out, "oracle{}{:020}", '\0', *scn);
  }
}

std::partial_ordering compare(const SourcePosition& change, const SourcePosition& stored) {
  const bool has_times = change.time_ms && stored.time_ms;
  const bool has_positions = !change.position.empty() && !stored.position.empty();
  if (!has_positions || change.log != stored.log) {
    // A snapshot's rows have the time at which they were read, which may be long after the state that they
    // show.
    const bool times_tell = has_times && stored.op != 'r' && (has_positions || change.op == 'r');
    return times_tell ? *change.time_ms <=> *stored.time_ms : std::partial_ordering::unordered;
  }
  const bool follows_snapshot = stored.op == 'r' && !change.committed_after.empty();
  const auto order =
      compare_positions(follows_snapshot ? change.committed_after : change.position, stored.position);
  return order < 0 && has_times && *change.time_ms - *stored.time_ms > new_log_after_ms
             ? std::partial_ordering::greater
             : order;
}

}  // namespace calve::decode
