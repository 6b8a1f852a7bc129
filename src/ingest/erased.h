#pragma once

#include <functional>
#include <map>
#include <set>

#include <arrow/type_fwd.h>
#include <roaring/roaring64map.hh>

#include "control/control.h"
#include "kafka/cluster.h"
#include "table/progress.h"

namespace calve::ingest {

// The columns that identify a mirror's rows, in lower case. None: the Kafka key.
using KeyNames = std::vector<std::string>;

// For each row, the bytes of those columns; nothing where it lacks one, other than a time's nanoseconds.
// `names` is not empty.
Result<std::vector<std::optional<std::string>>> keys_in(const std::vector<iceberg::Field>& fields,
                                                        const arrow::RecordBatch& rows,
                                                        const KeyNames& names);

// A table's name or, for a history or dead letters, that of the table whose keys they have.
std::string key_owner(const catalog::Table& table);

// The records of some topics that have been erased, and that no table may take again. It knows them by offset
// and, as a mirror has only the last change of a key, by keyed hashes of keys. So it holds nothing of a
// person. docs/formats.md describes the stored form. Reading is thread-safe.
class Erased {
 public:
  // For the topics among `sources`, as long as they are still the same logs.
  static Result<Erased> load(const control::Control& control, const table::Sources& sources);
  // Adds what it knows to what is stored.
  [[nodiscard]] Result<> store(const control::Control& control) const;

  // In any log of that name.
  static Result<bool> has_any_of(const control::Control& control, const std::string& topic);

  // The key of its hashes.
  static Result<std::string> secret(const control::Control& control);
  void set_secret(std::string secret) { secret_ = std::move(secret); }

  // These do nothing for a topic that it was not loaded for. True if the record is new to it.
  bool add_record(const kafka::Partition& partition, const kafka::Record& record);
  // Every change of the key before the positions that it was loaded with: for that key_owner() or, with none,
  // for all the topic's tables. It needs the secret.
  void add_key(const std::string& topic, std::string_view owner, const KeyNames& names, std::string_view key);

  [[nodiscard]] bool is_empty() const;
  // False if no record from that offset on is erased.
  [[nodiscard]] bool reaches(const kafka::Partition& partition, int64_t offset) const;
  // By its offset or its Kafka key.
  [[nodiscard]] bool has(std::string_view owner, const kafka::Partition& partition,
                         const kafka::Record& record) const;

  // The columns that find_rows() looks at.
  [[nodiscard]] std::set<KeyNames> key_names() const;
  using Origin = std::function<std::pair<kafka::Partition, kafka::Record>(int64_t row)>;
  // For each row, whether it is of an erased record.
  [[nodiscard]] Result<std::vector<bool>> find_rows(std::string_view owner,
                                                    const std::vector<iceberg::Field>& fields,
                                                    const arrow::RecordBatch& rows,
                                                    const Origin& origin) const;

  using Ends = std::map<int32_t, int64_t>;
  struct Log {
    void add(const Log& more);

    table::Identity identity;
    std::map<int32_t, roaring::Roaring64Map> offsets;
    // Of each one's place and timestamp, which tells it from the record at that offset of another topic of
    // the name.
    roaring::Roaring64Map marks;
    // For each hash, the offsets before which it counts.
    std::map<KeyNames, std::map<std::string, std::shared_ptr<const Ends>>> keys;
    Ends reach;
  };

 private:
  [[nodiscard]] std::string hash_of(std::string_view owner, std::string_view key) const;
  [[nodiscard]] bool has_key(std::string_view owner, const kafka::Partition& partition, int64_t offset,
                             const KeyNames& names, std::string_view key) const;

  std::map<std::string, Log, std::less<>> logs_;  // By topic, as are the positions.
  std::map<std::string, std::shared_ptr<const Ends>> positions_;
  std::string secret_;
};

}  // namespace calve::ingest
