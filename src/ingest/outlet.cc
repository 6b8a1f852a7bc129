#include "ingest/outlet.h"

namespace calve::ingest {
namespace {

// Opening or a slow commit is waited out, as that is cheaper than reading the topic again.
constexpr Duration table_patience = 10s;

}  // namespace

void Outlet::step() {
  table_.step();
  if (table_.intake() != nullptr && !table_.intake()->is_congested()) ready_at_ = clock_.uptime();
  if (table_.progress() == nullptr) return;
  for (auto& [partition, debt] : debts_) {
    debt.first =
        std::max(debt.first, table_.progress()->position(source_of(partition.topic), partition.index).next);
  }
  std::erase_if(debts_, [](const auto& entry) { return entry.second.first >= entry.second.end; });
}

bool Outlet::is_worth_waiting_for() const {
  return (table_.intake() == nullptr || table_.intake()->is_congested()) && is_well() &&
         clock_.uptime() - ready_at_ < table_patience;
}

bool Outlet::has_all_offered(const kafka::Partition& partition, const Debt& debt) const {
  return debt.offered <= debt.first ||
         (table_.pipeline() != nullptr && table_.pipeline()->position(partition).next >= debt.offered);
}

void Outlet::offer(const kafka::Partition& partition, std::span<const kafka::Record> records) {
  const int64_t end = records.back().offset + 1;
  Debt& debt = debts_.try_emplace(partition, records.front().offset).first->second;
  if (table_.intake() != nullptr && has_all_offered(partition, debt)) table_.on_records(partition, records);
  debt.offered = std::max(debt.offered, end);
  debt.end = std::max(debt.end, end);
}

std::optional<int64_t> Outlet::first_owed(const kafka::Partition& partition) const {
  const auto debt = debts_.find(partition);
  return debt == debts_.end() ? std::nullopt : std::optional(debt->second.first);
}

bool Outlet::needs_replay(const kafka::Partition& partition) const {
  const auto debt = debts_.find(partition);
  return debt != debts_.end() && table_.intake() != nullptr && !table_.intake()->halt() &&
         !has_all_offered(partition, debt->second);
}

bool Outlet::follow_replay(const kafka::Partition& partition, int64_t position) {
  const auto found = debts_.find(partition);
  if (found == debts_.end() || found->second.offered == found->second.end) return false;
  Debt& debt = found->second;
  if (position >= debt.end) {
    debt.end = debt.offered;  // The log has been compacted since.
    return false;
  }
  if (has_all_offered(partition, debt) && (table_.intake() != nullptr || is_worth_waiting_for())) return true;
  debt.offered = debt.end;
  return false;
}

}  // namespace calve::ingest
