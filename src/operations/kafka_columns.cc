#include "operations/kafka_columns.h"

#include <arrow/api.h>

#include "shape/columns.h"
#include "table/columns.h"

namespace calve::operations {
namespace {

int64_t number_or(const arrow::Array& array, int64_t row, int64_t usual) {
  return array.IsNull(row) ? usual : std::get<int64_t>(table::value_at(array, row));
}

}  // namespace

std::string_view bytes_or_null(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {};
  const std::string_view bytes = table::bytes_at(array, row);
  return bytes.data() == nullptr ? "" : bytes;
}

KafkaColumns::KafkaColumns(const arrow::RecordBatch& rows) {
  const auto kafka =
      std::static_pointer_cast<arrow::StructArray>(rows.GetColumnByName(std::string(shape::kafka_column)));
  topics_ = kafka->GetFieldByName("topic");
  partitions_ = kafka->GetFieldByName("partition");
  offsets_ = kafka->GetFieldByName("offset");
  times_ = kafka->GetFieldByName("timestamp");
  keys_ = kafka->GetFieldByName("key");
  header_lists_ = kafka->GetFieldByName("headers");
}

kafka::Partition KafkaColumns::partition(int64_t row) const {
  return {std::string(bytes_or_null(*topics_, row)), static_cast<int32_t>(number_or(*partitions_, row, -1))};
}

kafka::Record KafkaColumns::record(int64_t row) {
  const auto& lists = static_cast<const arrow::ListArray&>(*header_lists_);
  const auto& all = static_cast<const arrow::StructArray&>(*lists.values());
  headers_.clear();
  for (int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at)
    headers_.push_back({bytes_or_null(*all.field(0), at), bytes_or_null(*all.field(1), at)});
  return {.offset = number_or(*offsets_, row, -1),
          .timestamp_ms = number_or(*times_, row, -1000) / 1000,
          .key = bytes_or_null(*keys_, row),
          .headers = headers_};
}

}  // namespace calve::operations
