// A database's mirror under every fault and mishap, while some of its changes are dead letters and come late.

#include "base/testing/support.h"
#include "service/testing/ordeal.h"
#include "service/testing/source_database.h"

namespace calve::service {
namespace {

using nlohmann::json;

class MirrorOrdeal final : public testing::Ordeal {
 public:
  explicit MirrorOrdeal(uint64_t seed) : Ordeal(seed) {
    database_.has_long_docs = true;
    database_.sends_nulls = random_.one_in(2);
    database_.ids = random_.one_in(2) ? 4 : 20;
    // A record that is too large cannot be masked.
    database_.pads_one_in = hashes_docs_ ? 0 : letter_period_;
    const std::string expectation =
        fmt::format("expect: [{{sql: n % {} != 0, on_failure: dead_letter}}]", letter_period_);
    is_routed_ = !keeps_history_ && random_.one_in(3);
    begin({"mode: debezium", keeps_history_ ? "history: true" : "", perhaps(2, "key: [id]"),
           perhaps(2, "soft_deletes: true"), hashes_docs_ ? "mask: {doc: hash}" : "",
           filters_ ? "transform: select * from records where n % 7 != 0" : ""},
          hashes_docs_ ? expectation : "max_record_size: 2KiB");
  }

 private:
  void produce() override { database_.change_something(); }

  void meddle(Process& /*process*/) override {
    if (!erases_ || !random_.one_in(150)) return;
    const std::vector<json> rows = world_.rows(subject);
    if (rows.empty()) return;
    const json row = storm_.pick(rows);
    // An erasure also finishes those that have failed, as of its own time.
    ids_to_erase_.insert(row["id"].get<int64_t>());
    for (const int64_t id : ids_to_erase_) perhaps_erased_.merge(database_.changes_of(id));
    if (!erase(fmt::format("id = {}", row["id"].dump()))) return;
    ids_to_erase_.clear();
    if (!row["n"].is_null()) erased_.insert(row["n"].get<int64_t>());
  }

  [[nodiscard]] std::optional<int64_t> serial_of(const Entry& entry) const override {
    return entry.value.transform(
        [](const std::string& event) -> int64_t { return json::parse(event)["source"]["lsn"]; });
  }

  [[nodiscard]] bool may_be_rejected(const Entry& entry) const override {
    return hashes_docs_ ? *serial_of(entry) % letter_period_ == 0 : entry.value->size() > 2_KiB;
  }

  size_t check_rows(const Serials& lost) override {
    Serials missing = lost;
    missing.insert(perhaps_erased_.begin(), perhaps_erased_.end());
    std::map<int64_t, json> mirrored;
    for (const json& row : world_.rows(subject)) {
      const bool is_live = row.value("_deleted_at", json()).is_null();
      const json values{{"id", row["id"]}, {"n", row["n"]}, {"doc", row["doc"]}};
      EXPECT_TRUE(mirrored.emplace(row["id"], is_live ? values : json()).second) << "twice: " << row;
      EXPECT_FALSE(is_erased(row)) << "erased: " << row;
    }
    if (keeps_history_) check_history(missing);
    size_t checked = 0;
    for (const auto& [id, grounds] : database_.grounds()) {
      if (std::ranges::any_of(grounds, [&](int64_t lsn) { return missing.contains(lsn); })) continue;
      json expected = database_.rows().contains(id) ? database_.rows().at(id) : json();
      if (filters_ && !expected.is_null() && expected["n"].get<int64_t>() % 7 == 0) expected = nullptr;
      if (hashes_docs_ && !expected.is_null()) expected["doc"] = hashed(expected["doc"].get<std::string>());
      EXPECT_EQ(mirrored[id], expected) << fmt::format("id {}, by {}", id, fmt::join(grounds, " "));
      ++checked;
    }
    return checked;
  }

  void check_history(const Serials& missing) {
    std::set<std::pair<int64_t, int64_t>> places;
    for (const json& row : world_.rows({"lake", "subject_history"})) {
      places.emplace(row["_kafka"]["partition"], row["_kafka"]["offset"]);
      EXPECT_FALSE(is_erased(row)) << "erased, but in the history: " << row;
    }
    for (const kafka::Partition& partition : world_.kafka.partitions()) {
      for (const Entry& entry : world_.kafka.log(partition).entries) {
        if (!entry.value || missing.contains(*serial_of(entry))) continue;
        EXPECT_TRUE(places.contains({partition.index, entry.offset})) << "the history lacks " << *entry.value;
      }
    }
  }

  // A copy that is read after the erasure is a new row.
  [[nodiscard]] bool is_erased(const json& row) const {
    const json n = row.value("n", json());
    return !n.is_null() && erased_.contains(n) && !database_.was_sent_again(n);
  }

  testing::SourceDatabase database_{world_.kafka, topic, random_};
  const bool hashes_docs_ = random_.one_in(2);
  const bool keeps_history_ = random_.one_in(3);
  const bool filters_ = random_.one_in(3);
  const int64_t letter_period_ = random_.one_in(2) ? 4 : 9;
  const bool erases_ = random_.one_in(3);
  std::set<int64_t> ids_to_erase_;
  Serials perhaps_erased_;  // The table may not have read them yet.
  Serials erased_;
};

TEST(Simulation, AMirrorIsWrongOnlyWhereItHasSaidSo) {
  testing::run_ordeals([](uint64_t seed) { return std::make_unique<MirrorOrdeal>(seed); });
}

}  // namespace
}  // namespace calve::service
