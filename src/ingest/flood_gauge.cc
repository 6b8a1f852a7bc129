#include "ingest/flood_gauge.h"

#include "ingest/continuity.h"
#include "ingest/route_options.h"

namespace calve::ingest {
namespace {

using decode::RejectCode;

Error halt_at(const RecordChunk& chunk, const decode::Reject& reject, const TableOptions& options) {
  const kafka::Partition& partition = chunk.partition_of(reject.record);
  const int64_t after = chunk.position_after(reject.record).next;
  const std::string place = fmt::format("offset {} of {}", after - 1, partition);
  const std::string reason = is_masked_route(options) ? withheld_reason : reject.reason;
  const std::string record = fmt::format("{} ({}: {})", place, to_string(reject.code), reason);
  const auto skip_to = [&](const std::string& offset) {
    return remedy(options,
                  fmt::format("--topic {} --partition {} --to {}", partition.topic, partition.index, offset));
  };
  std::string message;
  if (reject.code == RejectCode::refused_schema) {
    message =
        fmt::format("at {}, {}. To take it, relax 'compatibility' and reload; to skip the record, run {}",
                    place, reject.reason, skip_to(std::to_string(after)));
  } else if (reject.code == RejectCode::lost_route) {
    message = fmt::format(
        "the record at {} was given a table before, but cannot be now: {}. Undo what has changed and "
        "reload, or skip it with {}",
        place, reason, skip_to(std::to_string(after)));
  } else if (reject.code == RejectCode::expectation_stop) {
    message =
        fmt::format("at {}, {}. To take the record, change the expectation and reload; to skip it, run {}",
                    place, reason, skip_to(std::to_string(after)));
  } else if (options.on_error == OnError::stop) {
    message = fmt::format("on_error is 'stop', and the record at {} is bad. To skip it, run {}", record,
                          skip_to(std::to_string(after)));
  } else {
    message = fmt::format(
        "a flood of dead letters: more than {} of the last {} records are bad, the latest at {}. "
        "Mend the configuration or raise dead_letter_limit, and reload; or skip them with {}",
        options.dead_letters_max, flood_window, record, skip_to("OFFSET"));
  }
  return {ErrorKind::needs_decision, std::move(message)};
}

}  // namespace

size_t FloodGauge::pass(const RecordChunk& chunk, size_t begin, size_t end,
                        std::span<const decode::Reject> rejects) {
  const int64_t allowed = options_.on_error == OnError::stop ? 0 : options_.dead_letters_max;
  const int64_t first_ordinal = records_passed_ - static_cast<int64_t>(begin);
  for (const decode::Reject& reject : rejects) {
    if (decode::is_stop(reject.code)) {
      halt_ = halt_at(chunk, reject, options_);
      return reject.record;
    }
    recent_rejects_.push_back(first_ordinal + static_cast<int64_t>(reject.record));
    while (recent_rejects_.front() <= recent_rejects_.back() - flood_window) recent_rejects_.pop_front();
    if (std::ssize(recent_rejects_) <= allowed) continue;

    halt_ = halt_at(chunk, reject, options_);
    // As much of the flood as can be is left unread, so that it becomes rows once the cause is mended.
    return static_cast<size_t>(std::max(recent_rejects_.front(), records_passed_) - first_ordinal);
  }
  records_passed_ += static_cast<int64_t>(end - begin);
  return end;
}

}  // namespace calve::ingest
