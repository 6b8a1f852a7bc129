// Append tables that give a record several rows or none, under every fault and mishap, with retries and
// rebuilds.

#include "base/testing/support.h"
#include "service/testing/ordeal.h"

namespace calve::service {
namespace {

using nlohmann::json;

// Each record is an event with some items. It may be sent again if the table drops duplicates, and is
// otherwise spread into a row for each item.
class ShapedOrdeal final : public testing::Ordeal {
 public:
  explicit ShapedOrdeal(uint64_t seed) : Ordeal(seed) {
    is_routed_ = random_.one_in(4);
    const char* spreading = "transform: select id, event, note, item from records, unnest(items) as t(item)";
    begin(
        {dedupes_ ? "dedupe: {key: event, window: 1h}" : spreading, "columns: {items: list<long>}",
         pads_ ? "" : perhaps(2, "mask: {note: redact}"), perhaps(3, "partition_by: [\"bucket(2, event)\"]"),
         perhaps(3, "sort_by: [event]"), perhaps(3, "keep_raw: true")},
        pads_ ? "max_record_size: 2KiB" : "expect: [{sql: id % 5 != 0, on_failure: dead_letter}]");
  }

 private:
  struct Event {
    std::vector<int> items;
    Serials copies;
  };

  void produce() override {
    const std::string record = next_record().dump();
    world_.kafka.produce({topic, static_cast<int32_t>(random_.below(partitions))}, record);
  }

  std::optional<std::pair<int64_t, json>> compose_request(int32_t /*client*/) override {
    json record = next_record();
    return std::pair(serial_, std::move(record));
  }

  json next_record() {
    const bool is_repeat = dedupes_ && !events_.empty() && random_.one_in(3);
    if (!is_repeat)
      events_.push_back({std::views::iota(0, int(random_.below(4))) | std::ranges::to<std::vector>()});
    const size_t number = is_repeat ? random_.below(events_.size()) : events_.size() - 1;
    events_[number].copies.insert(++serial_);
    json record{{"id", serial_}, {"event", number}, {"items", events_[number].items}, {"note", "private"}};
    record["source"]["table"] = "subject";
    if (pads_ && random_.one_in(5)) record["padding"] = std::string(2_KiB, 'x');
    return record;
  }

  [[nodiscard]] std::optional<int64_t> serial_of(const Entry& entry) const override {
    return json::parse(entry.value.value())["id"];
  }

  [[nodiscard]] bool may_be_rejected(const Entry& entry) const override {
    return pads_ ? entry.value->size() > 2_KiB : *serial_of(entry) % 5 == 0;
  }

  [[nodiscard]] bool can_be_verified() const override { return dedupes_ || repeated_.empty(); }

  size_t check_rows(const Serials& missing) override {
    std::map<int64_t, std::map<int, int>> rows;  // By event and item.
    for (const json& row : world_.rows(subject)) ++rows[row["event"]][row.value("item", 0)];
    size_t checked = 0;
    for (const auto& [number, event] : std::views::enumerate(events_)) {
      const bool is_due = !std::ranges::includes(missing, event.copies);
      const bool may_repeat = !dedupes_ && repeated_.contains(*event.copies.begin());
      const int times = rows[number][0];
      const std::string name = fmt::format("event {}, by {}", number, fmt::join(event.copies, " "));
      if (!dedupes_ && event.items.empty()) {
        EXPECT_EQ(times, 0) << name;
        continue;
      }
      EXPECT_TRUE(times == 0 ? !is_due : times == 1 || may_repeat) << times << " times " << name;
      for (const int item : dedupes_ ? std::vector<int>() : event.items)
        EXPECT_EQ(rows[number][item], times) << name;
      checked += is_due ? 1 : 0;
    }
    return checked;
  }

  const bool dedupes_ = random_.one_in(2);
  const bool pads_ = random_.one_in(2);
  int64_t serial_ = 0;
  std::vector<Event> events_;
};

TEST(Simulation, AShapedTableIsWrongOnlyWhereItHasSaidSo) {
  testing::run_ordeals([](uint64_t seed) { return std::make_unique<ShapedOrdeal>(seed); });
}

}  // namespace
}  // namespace calve::service
