#pragma once

#include <map>
#include <set>

#include "ingest/testing/simulation.h"
#include "service/config.h"
#include "service/testing/avro_events.h"
#include "service/testing/source_database.h"

namespace calve::service::testing {

// One configuration with every kind of table, the records that are sent to them, and what each must hold. A
// record is known by its `id`, and is about the person `who`. Each check reports through GoogleTest.
class Shop {
 public:
  static inline const catalog::TableName events{"lake", "events"};
  static inline const catalog::TableName latest{"lake", "latest"};
  static inline const catalog::TableName large{"lake", "large"};
  static inline const catalog::TableName recent{"lake", "recent"};
  static inline const catalog::TableName mirror{"lake", "mirror"};
  static inline const catalog::TableName kinds{"lake", "kinds"};
  static inline const catalog::TableName brief{"annex", "brief"};  // A tenant's.

  // Gives the world its topics and tables.
  explicit Shop(ingest::testing::Simulation& world);

  [[nodiscard]] const std::shared_ptr<const Config>& config() const { return config_; }
  [[nodiscard]] ingest::TableOptions options_of(const catalog::TableName& table) const;
  // Workers that start from now on no longer expect amounts to be small, so a retry takes those letters.
  void relax();

  void produce();

  // A client of `events` or `latest` sends one request until that is acknowledged.
  struct Push {
    int64_t id;
    std::string record;
  };
  [[nodiscard]] Push push_for(const catalog::TableName& table);
  void acknowledge(const catalog::TableName& table, int64_t id);

  // Someone sends nothing more, and their rows may go at any time.
  void retire_someone();
  [[nodiscard]] const std::set<int64_t>& retired() const { return retired_; }

  // Holds at every instant.
  void check();
  // Holds once all is caught up, retried, erased and published.
  void check_outcome();

 private:
  struct Sent {
    nlohmann::json record;
    std::optional<std::pair<int32_t, int64_t>> place;  // In the topic, unless it was pushed.
    catalog::TableName pushed_to;
    bool is_acknowledged = false;
    Instant made_at;
  };
  enum class Presence { absent, unknown, present };
  using Counts = std::map<int64_t, int>;

  void configure(bool is_strict);
  Sent& new_record();
  [[nodiscard]] Presence presence(const Sent& sent, const catalog::TableName& table,
                                  const table::Progress& progress) const;
  Counts count_rows(const catalog::TableName& table);
  void check_counts(const catalog::TableName& table, Counts counts,
                    const std::function<Presence(const Sent&, Presence)>& adjust);
  void check_latest();
  void check_large();
  void check_recent();
  void check_brief();
  void check_kinds();
  void check_letters(const catalog::TableName& table);
  void check_model();
  void check_mirror();

  ingest::testing::Simulation& world_;
  Random& random_ = world_.random;
  std::string defaults_;
  std::shared_ptr<const Config> config_;
  SourceDatabase database_{world_.kafka, "database", random_};
  std::optional<AvroEvents> avro_;  // Otherwise the events are JSON.
  std::map<int64_t, Sent> sent_;
  std::set<std::pair<int32_t, int64_t>> bad_;
  std::map<catalog::TableName, int64_t> unacknowledged_;
  std::set<int64_t> retired_;
  bool is_over_ = false;
};

}  // namespace calve::service::testing
