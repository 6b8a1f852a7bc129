#pragma once

#include <memory>
#include <vector>

#include "ingest/lane.h"
#include "push/answer.h"

namespace calve::push {

// Records that are pushed together, and what has become of them so far.
struct Parcel {
  ingest::RecordChunk records;
  std::vector<int64_t> lines;  // For each.
  Answer answer;
};

// The decoded records of one commit, on their way into files. Not thread-safe.
class Cargo {
 public:
  // With a `writer`, which must outlive it, the rows are changes by key.
  Cargo(ingest::Services services, upsert::KeyedWriter* writer, size_t row_group_bytes);

  // `decoded` is of the parcel's records from `begin` on. The parcel's answer is whole only after flush().
  Result<> add(std::shared_ptr<Parcel> parcel, size_t begin, std::shared_ptr<const catalog::Table> target,
               ingest::DecodedRows decoded);
  [[nodiscard]] bool is_full() const { return waiting_.memory_bytes >= row_group_bytes_; }
  Result<> flush();
  // Makes the files durable, and adds them and the rest to these.
  Result<> close(ingest::Batch& batch, table::Outcomes& outcomes);

 private:
  struct Sender {
    std::shared_ptr<Parcel> parcel;
    std::shared_ptr<const ingest::RecordChunk> masked;
  };

  Result<> stage(const ingest::RowGroup& group, std::span<const Sender> senders);
  void count(Parcel& parcel, const table::Outcomes& outcomes);
  void reject(const Sender& sender, const decode::Reject& reject);

  upsert::KeyedWriter* writer_;
  std::shared_ptr<ingest::Lane> lane_;
  size_t row_group_bytes_;
  ingest::RowGroup waiting_;
  std::vector<Sender> senders_;  // For each waiting part, if there is a writer.
  ingest::Batch batch_;
  table::Outcomes outcomes_;
};

}  // namespace calve::push
