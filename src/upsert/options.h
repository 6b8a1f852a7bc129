#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "catalog/catalog.h"

namespace calve::control {
class Control;
class Turn;
}  // namespace calve::control

namespace calve::upsert {

enum class Mode { append, upsert, debezium };

// A record with one of these values in the column deletes its row.
struct DeleteMarker {
  std::string column;
  std::vector<std::string> values{"true"};
};

// What a table does with records that share a key.
struct Options {
  [[nodiscard]] bool is_mirror() const { return mode != Mode::append; }
  [[nodiscard]] bool has_index() const { return is_mirror() || dedupe_window; }

  Mode mode = Mode::append;
  std::vector<std::string> key;  // Empty: the Kafka key.
  std::vector<std::string> order_by;
  std::optional<DeleteMarker> delete_when;
  bool has_soft_deletes = false;
  bool has_several_topics = false;
  bool is_one_off = false;                  // The key is for one load into an append table, which stays one.
  Duration horizon = std::chrono::days(7);  // How long a deleted key is remembered.
  std::string unavailable_value = "__debezium_unavailable_value";
  // For an append table: a record is dropped if a row has its key, and a Kafka timestamp this close to its
  // own.
  std::optional<Duration> dedupe_window;
};

// The memory that all the key indexes of a process share. Thread-safe.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t bytes) : left_(bytes) {}

  [[nodiscard]] bool try_take(size_t bytes) {
    size_t left = left_;
    while (left >= bytes && !left_.compare_exchange_weak(left, left - bytes)) {
    }
    return left >= bytes;
  }
  void give_back(size_t bytes) { left_ += bytes; }
  [[nodiscard]] size_t left() const { return left_; }

 private:
  std::atomic<size_t> left_;
};

struct IndexLimits {
  std::shared_ptr<MemoryBudget> memory = std::make_shared<MemoryBudget>(size_t{64} << 20);
  uint64_t hash_mask = UINT64_MAX;  // Tests narrow it, so that keys collide.
};

// The outside world. All of it is thread-safe, and outlives the work that uses it.
struct Environment {
  catalog::Catalog& catalog;
  Clock& clock;
  Random& random;
  // With it, a writer takes turns with others once records have been pushed to its table.
  control::Control* control = nullptr;
  bool is_draft = false;             // The table is never rolled back, so nothing is kept for that.
  bool has_foreign_letters = false;  // Retried records may be of a log that the table has never read.
};

}  // namespace calve::upsert
