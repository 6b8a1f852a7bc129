#include "kafka/truncation.h"

#include "base/text.h"

namespace calve::kafka {
namespace {

constexpr Duration answer_patience = 20s;

// librdkafka gives it only in words.
std::optional<int64_t> parting_offset(const Error& truncation) {
  constexpr std::string_view lead = "broker end offset is ";
  const size_t at = truncation.message.find(lead);
  if (at == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(truncation.message).substr(at + lead.size());
  return parse_number<int64_t>(rest.substr(0, rest.find(' ')));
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

Result<std::map<Partition, int64_t>> find_cuts(Cluster& cluster, Positions positions, Clock& clock) {
  std::map<Partition, int64_t> cuts;
  std::erase_if(positions, [](const auto& entry) { return entry.second.leader_epoch < 0; });
  if (positions.empty()) return cuts;
  const auto fetcher = CALVE_TRY(cluster.make_fetcher());
  fetcher->start(positions);
  for (Duration heard_at = clock.uptime(); !positions.empty();) {
    FirstWords words;
    if (!fetcher->poll(words)) clock.sleep(1ms);
    for (const auto& [partition, failure] : words.heard) {
      const std::optional<int64_t> cut = failure.and_then(parting_offset);
      if (failure && !cut) return std::unexpected(*failure);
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
