#pragma once

#include <cstdint>

// The field ids that the specification gives to manifests and manifest lists.
namespace calve::iceberg {

namespace entry_id {
constexpr int32_t status = 0;
constexpr int32_t snapshot_id = 1;
constexpr int32_t data_file = 2;
constexpr int32_t sequence_number = 3;
constexpr int32_t file_sequence_number = 4;
}  // namespace entry_id

namespace file_id {
constexpr int32_t file_path = 100;
constexpr int32_t file_format = 101;
constexpr int32_t partition = 102;
constexpr int32_t record_count = 103;
constexpr int32_t file_size_in_bytes = 104;
constexpr int32_t key_metadata = 131;
constexpr int32_t split_offsets = 132;
constexpr int32_t split_offset = 133;
constexpr int32_t content = 134;
constexpr int32_t equality_ids = 135;
constexpr int32_t equality_id = 136;
constexpr int32_t sort_order_id = 140;
constexpr int32_t first_row_id = 142;
constexpr int32_t referenced_data_file = 143;
constexpr int32_t content_offset = 144;
constexpr int32_t content_size_in_bytes = 145;

// A map from column id to one metric.
struct MetricMap {
  int32_t map;
  int32_t key;
  int32_t value;
};
constexpr MetricMap column_sizes{108, 117, 118};
constexpr MetricMap value_counts{109, 119, 120};
constexpr MetricMap null_value_counts{110, 121, 122};
constexpr MetricMap nan_value_counts{137, 138, 139};
constexpr MetricMap lower_bounds{125, 126, 127};
constexpr MetricMap upper_bounds{128, 129, 130};
}  // namespace file_id

namespace list_id {
constexpr int32_t manifest_path = 500;
constexpr int32_t manifest_length = 501;
constexpr int32_t partition_spec_id = 502;
constexpr int32_t added_snapshot_id = 503;
constexpr int32_t added_files_count = 504;
constexpr int32_t existing_files_count = 505;
constexpr int32_t deleted_files_count = 506;
constexpr int32_t partitions = 507;
constexpr int32_t field_summary = 508;
constexpr int32_t contains_null = 509;
constexpr int32_t lower_bound = 510;
constexpr int32_t upper_bound = 511;
constexpr int32_t added_rows_count = 512;
constexpr int32_t existing_rows_count = 513;
constexpr int32_t deleted_rows_count = 514;
constexpr int32_t sequence_number = 515;
constexpr int32_t min_sequence_number = 516;
constexpr int32_t content = 517;
constexpr int32_t contains_nan = 518;
constexpr int32_t key_metadata = 519;
constexpr int32_t first_row_id = 520;
}  // namespace list_id

}  // namespace calve::iceberg
