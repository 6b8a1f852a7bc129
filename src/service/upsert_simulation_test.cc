// An upsert table under every fault and mishap, while some of its records are dead letters and come late.

#include "base/testing/support.h"
#include "operations/migration.h"
#include "service/testing/ordeal.h"

namespace calve::service {
namespace {

using nlohmann::json;

class UpsertOrdeal final : public testing::Ordeal {
 public:
  explicit UpsertOrdeal(uint64_t seed) : Ordeal(seed) {
    is_routed_ = random_.one_in(4);
    begin({"mode: upsert", "delete_when: gone", names_its_key_ ? "key: [who]" : "",
           is_ordered_ ? "order_by: version" : "",
           // Past the horizon, a record that comes late may bring its row back.
           is_ordered_ ? "" : perhaps(3, "horizon: 3s"), hashes_keys_ ? "mask: {who: hash}" : "",
           perhaps(3, "partition_by: [zone]"), perhaps(2, "soft_deletes: true"),
           filters_ ? "transform: select * from records where id % 7 != 0" : ""},
          pads_ ? "max_record_size: 2KiB" : "expect: [{sql: id % 5 != 0, on_failure: dead_letter}]");
  }

 private:
  struct Change {
    int64_t serial = 0;
    std::optional<int64_t> version;  // A null value has none.
    bool deletes = true;
    bool may_be_late = false;
  };

  void produce() override {
    const int32_t person = pick_person();
    const kafka::Partition partition{
        topic, scatters_ ? static_cast<int32_t>(random_.below(partitions)) : person % partitions};
    if (!scatters_ && !is_routed_ && random_.one_in(8)) {
      changes_of_[person].emplace_back(++serial_);
      world_.kafka.produce(partition, {.key = name_of(person), .header = std::to_string(serial_)});
      return;
    }
    world_.kafka.produce(partition, {.value = next_record(person).dump(), .key = name_of(person)});
  }

  std::optional<std::pair<int64_t, json>> compose_request(int32_t client) override {
    if (!names_its_key_) return std::nullopt;
    // Only versions that never tie tell a request's place among the topic's records.
    json record =
        next_record(scatters_ ? pick_person() : -1 - (3 * client) - static_cast<int32_t>(random_.below(3)));
    return std::pair(serial_, std::move(record));
  }

  int32_t pick_person() {
    auto person = static_cast<int32_t>(random_.below(25));
    while (retired_.contains(person)) ++person;
    return person;
  }

  json next_record(int32_t person) {
    Change& change = changes_of_[person].emplace_back(++serial_);
    // Only records of one partition may tie.
    const int64_t rank = (serial_ - static_cast<int64_t>(random_.below(is_ordered_ ? 60 : 1))) / 10;
    change.version = (rank * 10'000) + (scatters_ ? serial_ : 0);
    json record{
        {"who", name_of(person)}, {"id", serial_}, {"version", *change.version}, {"zone", random_.below(3)}};
    record["source"]["table"] = "subject";
    if (random_.one_in(6)) record["gone"] = true;
    if (random_.one_in(8)) record["drifts"] = random_.one_in(2) ? json(serial_) : json("text");
    if (pads_ && random_.one_in(5)) record["padding"] = std::string(2_KiB, 'x');
    change.deletes = record.contains("gone") || (filters_ && serial_ % 7 == 0);
    change.may_be_late = may_be_rejected({.value = record.dump()});
    return record;
  }

  void meddle(Process& process) override {
    if (!world_.catalog().load(subject)) return;
    if (random_.one_in(100)) {
      const auto migrated = operations::migrate(strict_, {}, testing::upkeep_environment(process));
      tell("a migration: {}", migrated ? "done" : migrated.error().message);
    }
    if (erases_ && random_.one_in(100)) erase_someone();
  }

  void erase_someone() {
    const auto person = static_cast<int32_t>(random_.below(25));
    retired_.insert(person);
    const std::string who = stored_name_of(person);
    const std::vector<json> before = world_.rows(subject);
    tell("{} retires after {}", name_of(person), serial_);
    if (!erase(fmt::format("who = '{}'", who))) return;
    for (const json& row : before) {
      if (row["who"] == who) erased_.insert(row["id"].get<int64_t>());
    }
  }

  [[nodiscard]] std::optional<int64_t> serial_of(const Entry& entry) const override {
    return entry.value ? json::parse(*entry.value)["id"].get<int64_t>() : std::stoll(entry.header);
  }

  [[nodiscard]] bool may_be_rejected(const Entry& entry) const override {
    return pads_ ? entry.value->size() > 2_KiB : *serial_of(entry) % 5 == 0;
  }

  [[nodiscard]] bool can_be_verified() const override {
    return std::ranges::none_of(changes_of_ | std::views::values, may_have_come_back);
  }

  size_t check_rows(const Serials& missing) override {
    std::map<std::string, json> shown;
    for (const json& row : world_.rows(subject)) {
      const bool is_live = row.value("_deleted_at", json()).is_null();
      EXPECT_TRUE(shown.emplace(row["who"], is_live ? row["id"] : json()).second) << "twice: " << row;
      EXPECT_FALSE(erased_.contains(row["id"])) << "erased: " << row;
    }
    size_t checked = 0;
    for (const auto& [person, changes] : changes_of_) {
      const auto [highest, last_word] = judge(changes);
      if (retired_.contains(person) || missing.contains(highest.serial) || missing.contains(last_word.serial))
        continue;
      if (may_have_come_back(changes)) continue;
      EXPECT_EQ(shown[stored_name_of(person)], last_word.deletes ? json() : json(last_word.serial))
          << fmt::format("{}, by {} and {}", name_of(person), highest.serial, last_word.serial);
      ++checked;
    }
    return checked;
  }

  // The last record with the highest version, and that or a null value after it.
  static std::pair<Change, Change> judge(std::span<const Change> changes) {
    Change highest;
    Change last_word;
    for (const Change& change : changes) {
      if (change.version && change.version < highest.version) continue;
      if (change.version) highest = change;
      last_word = change;
    }
    return {highest, last_word};
  }

  // A null value that a lower version has followed no longer holds a retry back.
  static bool may_have_come_back(std::span<const Change> changes) {
    const auto [highest, last_word] = judge(changes);
    const auto follows_null = [](const Change& one, const Change& next) {
      return !one.version && next.version;
    };
    const auto later = std::ranges::find(changes, highest.serial, &Change::serial);
    return highest.may_be_late && std::adjacent_find(later, changes.end(), follows_null) != changes.end();
  }

  static std::string name_of(int32_t person) { return fmt::format("person{}", person); }
  [[nodiscard]] std::string stored_name_of(int32_t person) const {
    return hashes_keys_ ? hashed(name_of(person)) : name_of(person);
  }

  const bool is_ordered_ = random_.one_in(2);
  const bool scatters_ = is_ordered_ && random_.one_in(2);  // A key's records are in any partition.
  const bool hashes_keys_ = random_.one_in(4);
  const bool names_its_key_ = hashes_keys_ || random_.one_in(2);
  const bool pads_ = !hashes_keys_ && random_.one_in(2);  // A record that is too large cannot be masked.
  const bool filters_ = random_.one_in(3);
  const bool erases_ = random_.one_in(3);
  int64_t serial_ = 0;
  std::map<int32_t, std::vector<Change>> changes_of_;
  std::set<int32_t> retired_;  // They were to be erased, and send nothing more.
  Serials erased_;
};

TEST(Simulation, AnUpsertTableIsWrongOnlyWhereItHasSaidSo) {
  testing::run_ordeals([](uint64_t seed) { return std::make_unique<UpsertOrdeal>(seed); });
}

}  // namespace
}  // namespace calve::service
