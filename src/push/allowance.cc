#include "push/allowance.h"

namespace calve::push {

bool Allowance::change(const catalog::TableName& table, Use& held, Use wanted) {
  const std::scoped_lock lock(mutex_);
  const auto after = [&](const Use& use) {
    return Use{use.requests - held.requests + wanted.requests, use.bytes - held.bytes + wanted.bytes};
  };
  const auto is_within = [&](const Use& use, size_t quarters) {
    return use.requests <= limit_.requests * quarters / 4 && use.bytes <= limit_.bytes * quarters / 4;
  };
  Use& own = by_table_[table];
  const bool shrinks = wanted.requests <= held.requests && wanted.bytes <= held.bytes;
  const bool has_room =
      shrinks || after(all_).requests == 1 || (is_within(after(all_), 4) && is_within(after(own), 3));
  if (has_room) {
    all_ = after(all_);
    own = after(own);
    held = wanted;
  }
  if (own.requests == 0) by_table_.erase(table);
  return has_room;
}

}  // namespace calve::push
