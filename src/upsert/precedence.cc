#include "upsert/precedence.h"

namespace calve::upsert {
namespace {

using decode::SourcePosition;

std::partial_ordering compare_orders(std::string_view change, std::string_view stored, Mode mode) {
  if (change.empty() || stored.empty()) return std::partial_ordering::unordered;
  return mode == Mode::debezium ? compare(SourcePosition::parse(change), SourcePosition::parse(stored))
                                : change <=> stored;
}

bool came_earlier(const std::optional<Place>& change, const std::optional<Place>& stored) {
  // A row that another engine wrote is not undone by an old letter either.
  if (!change || !stored) return true;
  const bool is_same_log = change->topic == stored->topic && change->partition == stored->partition;
  return is_same_log ? change->offset < stored->offset : change->timestamp_us <= stored->timestamp_us;
}

}  // namespace

bool is_stale(const Note& change, const Note& stored, Mode mode, Purpose purpose) {
  const std::partial_ordering order = compare_orders(change.order, stored.order, mode);
  if (order < 0) return true;
  if (purpose == Purpose::stream || (order > 0 && !stored.inherits_order)) return false;
  return came_earlier(Place::parse(change.place), Place::parse(stored.place));
}

bool is_order_in_doubt(const Note& change, const Note& stored, Mode mode) {
  const std::partial_ordering order = compare_orders(change.order, stored.order, mode);
  const auto own = Place::parse(change.place);
  const auto other = Place::parse(stored.place);
  if (order < 0 || (order > 0 && !stored.inherits_order) || !own || !other) return false;
  return own->timestamp_us != other->timestamp_us &&
         came_earlier(own, other) != (own->timestamp_us < other->timestamp_us);
}

}  // namespace calve::upsert
