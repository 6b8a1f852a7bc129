#pragma once

#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "ingest/testing/fake_kafka.h"

namespace calve::service::testing {

// A table of PostgreSQL's, and Debezium sending its changes to a topic: with large values left out, with the
// two halves of a change of key in different partitions, and now and then all over again.
class SourceDatabase {
 public:
  SourceDatabase(ingest::testing::FakeKafka& kafka, std::string topic, Random& random)
      : kafka_(kafka), topic_(std::move(topic)), random_(random) {}

  void change_something();

  bool has_long_docs = false;  // A retry tells by its length that a value may be left out later.
  uint64_t pads_one_in = 0;    // Such events have over 2 KiB.
  bool sends_nulls = true;     // After each delete.
  uint64_t ids = 20;           // Those that inserts use.

  // By id. Each has `id`, `doc`, and an `n` that no other version of any row has.
  [[nodiscard]] const std::map<int64_t, nlohmann::json>& rows() const { return rows_; }
  // Null if no row ever had it.
  [[nodiscard]] nlohmann::json version(int64_t n) const {
    return versions_.contains(n) ? versions_.at(n) : nullptr;
  }
  // For each id that has had a row, the LSNs of the events that it takes to know that row, or that it is
  // gone.
  [[nodiscard]] const std::map<int64_t, std::set<int64_t>>& grounds() const { return grounds_; }
  // The LSNs of all events so far that have the id as their key.
  [[nodiscard]] std::set<int64_t> changes_of(int64_t id) const;
  [[nodiscard]] bool was_sent_again(int64_t lsn) const { return sent_again_.contains(lsn); }

 private:
  static constexpr int64_t first_new_id = 1000;
  static constexpr int64_t spare_ids = 3;

  struct Sent {
    int64_t lsn;
    std::optional<int64_t> id;
    int32_t partition;
    ingest::testing::FakeKafka::Entry entry;
  };

  [[nodiscard]] std::string new_doc() const;
  void insert(int64_t id);
  void update(int64_t id, int64_t new_id);
  void erase(int64_t id, std::string header = {});
  void send(const char* op, std::optional<int64_t> id, nlohmann::json row, std::string header = {});
  void send(Sent sent);

  ingest::testing::FakeKafka& kafka_;
  std::string topic_;
  Random& random_;
  int64_t lsn_ = 0;
  int64_t next_id_ = first_new_id + spare_ids;
  std::map<int64_t, nlohmann::json> rows_;
  std::map<int64_t, nlohmann::json> versions_;
  std::map<int64_t, std::set<int64_t>> grounds_;
  std::vector<Sent> log_;
  std::set<int64_t> sent_again_;
};

}  // namespace calve::service::testing
