#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "decode/options.h"
#include "decode/plan.h"
#include "decode/scalar.h"

namespace calve::decode {

struct Target;

size_t count_leaves(std::span<const iceberg::Field> fields);

// Which column each JSON value goes to.
class JsonPlan final : public Plan {
 public:
  // One key of an object, and the columns that may take its value.
  struct Slot {
    std::string key;
    uint32_t number = 0;                // Unique in the plan.
    std::vector<uint32_t> columns;      // Indexes into the struct's children, in order of preference.
    std::optional<uint32_t> fallback;   // The JSON sibling, which can hold anything.
    std::optional<uint32_t> remainder;  // For the nanoseconds of what the first column takes.
    bool required = false;
  };

  struct Node : ValueType {
    bool required = false;
    bool takes_variable_decimal = false;  // Debezium's {"scale": 3, "value": "MDk="}.
    int64_t cells = 1;                    // Array slots that one value takes, elements of lists aside.
    std::vector<Node> children;
    ColumnPath path;
    std::string type_name;

    // The rest is for structs.
    std::vector<Slot> slots;
    uint32_t start_number = 0;  // Stands for "before the first key" among the slot numbers.
    std::unordered_map<std::string_view, uint32_t> slot_by_key;
    // For the decoder's inner loop. A key that has lost its place here to another is found in the map.
    std::vector<uint32_t> numbers_by_hash;
    std::unordered_map<std::string, uint32_t> slot_by_folded_key;
    std::optional<uint32_t> overflow;
    bool has_required = false;
    bool is_full = false;
    std::vector<std::string> vital_keys;  // Only if it is full.
  };

  // With a `wrapper`, a record is the value of a field of that name. Where `bound` says how a writer's schema
  // fills a column, that goes before the notes.
  JsonPlan(std::span<const iceberg::Field> fields, const ColumnNotes& notes, Options options,
           std::string wrapper = {}, const Target* bound = nullptr);
  JsonPlan(const JsonPlan&) = delete;
  JsonPlan& operator=(const JsonPlan&) = delete;

  std::unique_ptr<RecordReader> begin(Rows& rows) const override;

  [[nodiscard]] const Node& root() const { return root_; }
  [[nodiscard]] const std::string& wrapper() const { return wrapper_; }
  [[nodiscard]] uint32_t slot_count() const { return slot_count_; }

 private:
  using Targets = std::vector<const Target*>;  // By column; null for one that is not bound.

  void compile_children(Node& node, std::span<const iceberg::Field> fields, const ColumnNotes& notes,
                        const Target* bound);
  void compile_slots(Node& node, const ColumnNotes& notes, const Targets& targets);
  Slot& slot_for(Node& node, const std::string& key);

  Options options_;
  std::string wrapper_;
  size_t leaves_;
  Node root_;
  uint32_t slot_count_ = 0;
};

}  // namespace calve::decode
