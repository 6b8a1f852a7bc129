#include "base/text.h"
#include "kafka/handle.h"

namespace calve::kafka {
namespace {

constexpr Duration answer_patience = 20s;

// Where the logs part, if that is why a read has failed. librdkafka gives it only in words.
Result<std::optional<int64_t>> cut_behind(const Partition& partition, const Error& failure) {
  if (failure.kind == ErrorKind::corrupt) return std::nullopt;
  if (failure.kind != ErrorKind::needs_decision) return std::unexpected(failure);
  constexpr std::string_view lead = "broker end offset is ";
  const size_t at = failure.message.find(lead);
  const std::string rest = at == std::string::npos ? "" : failure.message.substr(at + lead.size());
  if (const auto cut = parse_number<int64_t>(rest.substr(0, rest.find(' '))); cut >= 0) return cut;
  return fail(ErrorKind::needs_decision,
              "the brokers cannot say where {} was cut, as when they were restored from a backup. Choose for "
              "it with --topic, --partition, and an offset or a time",
              partition);
}

// A fetcher checks a position before it delivers anything, so the first word on each partition settles it.
struct FirstWords final : Fetcher::Listener {
  void on_records(const Partition& partition, std::span<const Record> /*records*/) override {
    heard.emplace(partition, std::nullopt);
  }
  void on_end(const Partition& partition, Position /*end*/) override {
    heard.emplace(partition, std::nullopt);
  }
  void on_failure(const Partition& partition, const Error& error) override {
    heard.emplace(partition, error);
  }

  std::map<Partition, std::optional<Error>> heard;
};

}  // namespace

Result<Cuts> probe_for_cuts(const ClientOptions& options, Positions positions) {
  Clock& clock = system_clock();
  Cuts cuts;
  std::erase_if(positions, [](const auto& entry) { return entry.second.leader_epoch < 0; });
  if (positions.empty()) return cuts;
  const auto fetcher = CALVE_TRY(open_fetcher(options, Handle::Use::probe));
  fetcher->start(positions);
  for (Duration heard_at = clock.uptime(); !positions.empty();) {
    FirstWords words;
    if (!fetcher->poll(words)) clock.sleep(1ms);
    for (const auto& [partition, failure] : words.heard) {
      const auto cut = failure ? CALVE_TRY(cut_behind(partition, *failure)) : std::nullopt;
      if (cut) cuts[partition] = *cut;
      fetcher->stop({&partition, 1});
      positions.erase(partition);
      heard_at = clock.uptime();
    }
    if (clock.uptime() - heard_at > answer_patience)
      return fail(ErrorKind::unavailable, "the leader of {} does not answer", positions.begin()->first);
  }
  return cuts;
}

}  // namespace calve::kafka
