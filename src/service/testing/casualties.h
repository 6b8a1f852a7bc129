#pragma once

#include <nlohmann/json.hpp>

#include "service/testing/attendant.h"

namespace calve::service::testing {

// The records that were sent while mishaps struck their logs, and what each table owes of them. A record is
// known by its field `id`. Each check reports through GoogleTest.
class Casualties {
 public:
  explicit Casualties(ingest::testing::Simulation& world) : world_(world) {}

  // A few records with the fields `kind` and `who`. Some are bad, and some may have `padding` of over 1 KiB.
  void produce(const kafka::Partition& partition, bool may_be_large);
  void recreate(const std::string& topic);
  void delete_before(const kafka::Partition& partition, int64_t offset);
  void truncate(const kafka::Partition& partition, int64_t offset);
  // Large records get their rows by a retry, and no rollback brings its letters back.
  void note_undone(const catalog::TableName& table, std::span<const nlohmann::json> rows_before,
                   std::span<const nlohmann::json> rows_after);
  // Only what a command has said excuses a record that is missing or doubled.
  void note_move(const Attendant::Command& command, const ingest::OffsetMove& move);

  struct Share {
    catalog::TableName reader;  // The table's route, or itself.
    std::string kind;           // Empty for all.
    bool may_have_others = false;
    std::optional<catalog::TableName> archive;  // Has those that have aged.
  };
  void check_rows(const catalog::TableName& table, const Share& share);
  void check_keys(const catalog::TableName& table);
  void check_letters(const catalog::TableName& table, bool may_repeat);

 private:
  struct Sent {
    [[nodiscard]] bool is_due_in(const catalog::TableName& table) const {
      return !has_vanished && !given_up_by.contains(table);
    }

    kafka::Partition partition;
    int64_t offset = 0;
    nlohmann::json fields;  // Null for a bad record.
    bool reuses_its_offset = false;
    bool is_deleted = false;
    bool has_vanished = false;  // Nobody can tell that it was ever there.
    std::set<catalog::TableName> given_up_by;
    std::set<catalog::TableName> repeated_by;
  };

  std::map<std::string, int> count_letters(const catalog::TableName& table);  // By value.

  ingest::testing::Simulation& world_;
  std::set<catalog::TableName> moved_;
  std::vector<Sent> sent_;
  std::map<kafka::Partition, int64_t> highest_ends_;
};

}  // namespace calve::service::testing
