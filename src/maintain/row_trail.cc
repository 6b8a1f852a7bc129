#include "maintain/row_trail.h"

namespace calve::maintain {
namespace {

constexpr size_t held_labels_max = 100'000;

}  // namespace

std::shared_ptr<arrow::RecordBatch> RowTrail::label(const iceberg::DataFile& input,
                                                    const table::ScanBatch& read) {
  const auto [first, is_new] = first_labels_.try_emplace(input.location, label_count_);
  if (is_new) label_count_ += input.record_count;
  std::vector<int64_t> labels = read.positions;
  for (int64_t& label : labels) label += first->second;
  return table::with_labels(*read.batch, std::move(labels));
}

table::Witness RowTrail::witness() {
  return [this](const iceberg::DataFile& output, std::span<const int64_t> labels) {
    if (held_.empty() || held_.back().first != output.location) held_.push_back({output.location, {}});
    held_.back().second.insert(held_.back().second.end(), labels.begin(), labels.end());
    held_labels_ += labels.size();
    return held_labels_ < held_labels_max ? Result<>() : flush();
  };
}

Result<> RowTrail::flush() {
  for (auto& [output, labels] : std::exchange(held_, {})) {
    const std::string_view bytes(reinterpret_cast<const char*>(labels.data()),
                                 std::span(labels).size_bytes());
    stretches_.push_back({std::move(output), CALVE_TRY(disk_.write(bytes))});
  }
  held_labels_ = 0;
  return {};
}

Result<table::PositionsByFile> RowTrail::follow(const table::PositionsByFile& rows) const {
  std::vector<bool> is_sought(label_count_);
  for (const auto& [input, first_label] : first_labels_) {
    if (!rows.contains(input)) continue;
    for (const uint64_t position : rows.at(input)) is_sought[first_label + position] = true;
  }

  table::PositionsByFile found;
  std::map<std::string_view, uint64_t> rows_passed;
  const auto search = [&](const std::string& output, std::span<const int64_t> labels) {
    std::vector<uint64_t> positions;
    uint64_t& position = rows_passed[output];
    for (const int64_t label : labels) {
      if (is_sought[label]) positions.push_back(position);
      ++position;
    }
    if (!positions.empty()) found[output].addMany(positions.size(), positions.data());
  };
  std::vector<int64_t> labels;
  for (const auto& [output, extent] : stretches_) {
    labels.resize(extent.size / sizeof(int64_t));
    CALVE_TRY(disk_.read(extent.offset, {reinterpret_cast<char*>(labels.data()), extent.size}));
    search(output, labels);
  }
  for (const auto& [output, latest] : held_) search(output, latest);
  return found;
}

}  // namespace calve::maintain
