#include "ingest/record_chunk.h"

#include <algorithm>

#include "base/prefetch.h"
#include "base/units.h"
#include "decode/plan.h"

namespace calve::ingest {

RecordChunk::Span RecordChunk::store(std::string_view bytes) {
  if (bytes.data() == nullptr) return {0, -1};
  const Span span{static_cast<uint32_t>(bytes_.size()), static_cast<int32_t>(bytes.size())};
  bytes_.append(bytes);
  return span;
}

void RecordChunk::append(const kafka::Partition& partition, std::span<const kafka::Record> records,
                         table::Position next) {
  for (const kafka::Record& record : records) {
    for (const kafka::Header& header : record.headers) {
      headers_.push_back({store(header.key), store(header.value)});
    }
    // This memory was last with the core that decoded an earlier chunk.
    prefetch_for_writing(entries_.data(), static_cast<ptrdiff_t>((entries_.size() + 16) * sizeof(Entry)));
    // The decoder stops at the zero after each.
    const Span key = store(record.key);
    bytes_.push_back('\0');
    entries_.push_back({record.offset, record.timestamp_ms, record.leader_epoch,
                        static_cast<uint32_t>(headers_.size()), key, store(record.value),
                        record.has_unreadable_headers});
    bytes_.push_back('\0');
  }
  CALVE_CHECK(bytes_.size() < 2_GiB);
  if (runs_.empty() || runs_.back().partition != partition) runs_.push_back({partition});
  runs_.back().end = entries_.size();
  runs_.back().next = next;
}

void RecordChunk::finish() { bytes_.append(decode::record_padding, '\0'); }

const kafka::Partition& RecordChunk::partition_of(size_t index) const {
  return std::ranges::upper_bound(runs_, index, {}, &Run::end)->partition;
}

std::string_view RecordChunk::last_header(size_t index, std::string_view key) const {
  for (size_t at = entries_[index].headers_end; at > headers_begin(index); --at) {
    if (view(headers_[at - 1].key) == key) return view(headers_[at - 1].value);
  }
  return {};
}

std::vector<kafka::Record> RecordChunk::records(size_t begin, size_t end,
                                                std::vector<kafka::Header>& headers) const {
  headers.clear();
  for (size_t at = headers_begin(begin); at < headers_begin(end); ++at)
    headers.push_back({view(headers_[at].key), view(headers_[at].value)});
  std::vector<kafka::Record> records;
  records.reserve(end - begin);
  for (size_t index = begin; index < end; ++index) {
    const Entry& entry = entries_[index];
    records.push_back({entry.offset, entry.timestamp_ms, entry.leader_epoch, view(entry.key),
                       view(entry.value),
                       std::span(headers).subspan(headers_begin(index) - headers_begin(begin),
                                                  entry.headers_end - headers_begin(index)),
                       entry.has_unreadable_headers});
  }
  return records;
}

std::vector<shape::Record> RecordChunk::to_decode(size_t begin) const {
  std::vector<shape::Record> records;
  records.reserve(size() - begin);
  auto run = runs_.begin();
  for (size_t index = begin; index < size(); ++index) {
    while (run->end <= index) ++run;
    const Entry& entry = entries_[index];
    if (headers_.empty()) {
      records.push_back(
          {run->partition.topic, {view(entry.value)}, {view(entry.key)}, entry.has_unreadable_headers});
      continue;
    }
    records.push_back({run->partition.topic,
                       {view(entry.value), last_header(index, "__value_schema_id")},
                       {view(entry.key), last_header(index, "__key_schema_id")},
                       entry.has_unreadable_headers,
                       !last_header(index, "__debezium.newkey").empty() ||
                           !last_header(index, "__debezium.oldkey").empty()});
  }
  return records;
}

void RecordChunk::for_each_run(
    size_t begin, size_t end,
    const std::function<void(const kafka::Partition&, size_t, size_t, table::Position)>& visit) const {
  size_t run_begin = 0;
  for (const Run& run : runs_) {
    const size_t from = std::max(std::exchange(run_begin, run.end), begin);
    const size_t to = std::min(run.end, end);
    if (run.end < begin || (run.end > end && to <= from)) continue;
    visit(run.partition, from, to, run.end <= end ? run.next : position_after(to - 1));
  }
}

}  // namespace calve::ingest
