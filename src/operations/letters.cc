#include "operations/letters.h"

#include <algorithm>

#include <arrow/api.h>

#include "ingest/added_columns.h"
#include "ingest/dead_letters.h"
#include "operations/kafka_columns.h"

namespace calve::operations {

bool LetterFilter::admits(const Letter& letter) const {
  const auto& [place, at, timestamp] = letter.id;
  return (codes.empty() || std::ranges::contains(codes, letter.code)) &&
         topic.value_or(place.topic) == place.topic && partition.value_or(place.index) == place.index &&
         offset.value_or(at) == at;
}

std::vector<LetterId> letter_ids(const arrow::RecordBatch& rows) {
  KafkaColumns columns(rows);
  std::vector<LetterId> ids;
  ids.reserve(rows.num_rows());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    const kafka::Record record = columns.record(row);
    ids.push_back({columns.partition(row), record.offset, record.timestamp_ms});
  }
  return ids;
}

Result<> for_each_letter(const catalog::Table& letters, const std::function<bool(const Letter&)>& visit) {
  CALVE_TRY(ingest::check_is_dead_letter_table(letters));
  return scan_rows(letters, letters.metadata->schema().fields, [&](const Batch& rows) {
    KafkaColumns columns(*rows);
    const auto values = rows->GetColumnByName("value");
    const auto codes = rows->GetColumnByName("error_code");
    const auto errors = rows->GetColumnByName("error");
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      const std::string_view code = bytes_or_null(*codes, row);
      kafka::Record record = columns.record(row);
      record.value = bytes_or_null(*values, row);
      record.has_unreadable_headers = code == to_string(decode::RejectCode::bad_headers);
      const LetterId id{columns.partition(row), record.offset, record.timestamp_ms};
      if (!visit({id, record, code, bytes_or_null(*errors, row)})) return false;
    }
    return true;
  });
}

}  // namespace calve::operations
