#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "base/clock.h"
#include "kafka/cluster.h"
#include "shape/framer.h"
#include "table/progress.h"

namespace calve::ingest {

// Copies of consecutive records. Holding Kafka's own messages instead would pin the whole response
// that each came in, and give the parser no padding.
class RecordChunk {
 public:
  // Records [previous run's end, end) are from one partition, and bring it to `next`.
  struct Run {
    kafka::Partition partition;
    size_t end;
    table::Position next;
  };

  void reserve(size_t bytes, size_t records = 0) {
    bytes_.reserve(bytes);
    entries_.reserve(records);
  }
  // With no records, this only moves the partition on, as past a transaction marker.
  void append(const kafka::Partition& partition, std::span<const kafka::Record> records,
              table::Position next);
  // Pads the bytes for the decoder. Nothing may be appended afterwards.
  void finish();

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] std::span<const Run> runs() const { return runs_; }
  [[nodiscard]] const kafka::Partition& partition_of(size_t index) const;
  [[nodiscard]] size_t filled_bytes() const {
    return bytes_.size() + entries_.size() * sizeof(Entry) + headers_.size() * sizeof(StoredHeader);
  }
  [[nodiscard]] size_t memory_bytes() const { return filled_bytes() + bytes_.capacity() - bytes_.size(); }

  [[nodiscard]] std::string_view value(size_t index) const { return view(entries_[index].value); }
  [[nodiscard]] int64_t offset(size_t index) const { return entries_[index].offset; }
  [[nodiscard]] int64_t timestamp_ms(size_t index) const { return entries_[index].timestamp_ms; }
  [[nodiscard]] std::string_view key(size_t index) const { return view(entries_[index].key); }
  [[nodiscard]] bool has_headers() const { return !headers_.empty(); }
  // With a null data() if there is none.
  [[nodiscard]] std::string_view last_header(size_t index, std::string_view key) const;
  // `headers` is scratch space that the record's headers point into.
  [[nodiscard]] kafka::Record record(size_t index, std::vector<kafka::Header>& headers) const {
    const Entry& entry = entries_[index];
    headers.clear();
    for (size_t at = headers_begin(index); at < entry.headers_end; ++at) {
      headers.push_back({view(headers_[at].key), view(headers_[at].value)});
    }
    return {entry.offset,    entry.timestamp_ms, entry.leader_epoch,
            view(entry.key), view(entry.value),  headers};
  }
  // The same for [begin, end).
  [[nodiscard]] std::vector<kafka::Record> records(size_t begin, size_t end,
                                                   std::vector<kafka::Header>& headers) const;
  // From `begin` to the end.
  [[nodiscard]] std::vector<shape::Record> to_decode(size_t begin) const;
  // Visits the part of each run that lies in [begin, end), with the position that it brings its partition to.
  // A run that ends at either bound is visited too, since it may move its partition without any record.
  void for_each_run(
      size_t begin, size_t end,
      const std::function<void(const kafka::Partition&, size_t, size_t, table::Position)>& visit) const;
  [[nodiscard]] table::Position position_after(size_t index) const {
    return {entries_[index].offset + 1, entries_[index].leader_epoch};
  }

  // For records that Calve has read before: when, for each. Otherwise empty.
  std::vector<Instant> read_times;

 private:
  struct Span {
    uint32_t begin;
    int32_t size;  // -1 for null.
  };
  struct StoredHeader {
    Span key;
    Span value;
  };
  struct Entry {
    int64_t offset;
    int64_t timestamp_ms;
    int32_t leader_epoch;
    uint32_t headers_end;
    Span key;
    Span value;
    bool has_unreadable_headers;
  };

  [[nodiscard]] size_t headers_begin(size_t index) const {
    return index == 0 ? 0 : entries_[index - 1].headers_end;
  }
  Span store(std::string_view bytes);
  [[nodiscard]] std::string_view view(Span span) const {
    return span.size < 0 ? std::string_view()
                         : std::string_view(bytes_.data() + span.begin, static_cast<size_t>(span.size));
  }

  std::string bytes_;
  std::vector<Entry> entries_;
  std::vector<StoredHeader> headers_;
  std::vector<Run> runs_;
};

}  // namespace calve::ingest
