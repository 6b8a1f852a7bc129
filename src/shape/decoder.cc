#include "shape/decoder.h"

#include <algorithm>

#include "decode/source_position.h"
#include "shape/part_reader.h"

namespace calve::shape {
namespace {

using decode::Operation;
using decode::Reject;
using decode::RejectCode;

// So many records show how much room the rest will take.
constexpr size_t sample_records = 64;

// Reads one batch's records.
class BatchReader {
 public:
  BatchReader(const Options& options, const PartPlans& values, const PartPlans& keys, Decoded& decoded)
      : options_(options),
        decoded_(decoded),
        values_(decoded.rows(Part::value)),
        keys_(decoded.rows(Part::key)),
        value_reader_(options, Part::value, values, values_),
        key_reader_(options, Part::key, keys, keys_),
        has_changes_(options.decoding.has_keyed_changes || options.decoding.has_change_events) {}

  // False if the batch must end. Only a record that blocks it is not consumed.
  bool read(const Record& record, size_t index) {
    if (record.refusal != nullptr) [[unlikely]] {
      decoded_.rejects.emplace_back(*record.refusal).record = index;
      return true;
    }
    if (record.has_unreadable_headers && record.value.bytes.data() != nullptr) [[unlikely]] {
      decoded_.rejects.push_back(
          {index, RejectCode::bad_headers, "the record's headers are damaged, or more than 100,000"});
      return true;
    }
    const Outcome of_value = value_reader_.read(record);
    const bool counts = of_value == Outcome::row || of_value == Outcome::no_image ||
                        (of_value == Outcome::nothing && options_.decoding.takes_null_values());
    if (!counts) [[unlikely]] {
      return set_aside(of_value, Part::value, index);
    }
    if (const Outcome of_key = key_reader_.read(record);
        of_key != Outcome::row && of_key != Outcome::nothing) {
      [[unlikely]] { return set_aside(of_key, Part::key, index); }
    }
    keep(index);
    if (has_changes_) note_change(record, index, of_value);
    return true;
  }

 private:
  using Outcome = PartReader::Outcome;

  void keep(size_t index) {
    values_.keep();
    keys_.keep();
    decoded_.kept.push_back(index);
    decoded_.types.push_back(value_reader_.type());
  }

  void note_change(const Record& record, size_t index, Outcome of_value) {
    const bool is_null = of_value == Outcome::nothing;
    if (!options_.decoding.has_change_events) {
      decoded_.changes.push_back({is_null ? Operation::tombstone : Operation::upsert, !is_null});
      return;
    }
    const decode::ChangeEvent event = is_null ? decode::ChangeEvent{} : value_reader_.event();
    const Operation operation = is_null           ? Operation::tombstone
                                : event.op == "d" ? Operation::erase
                                : event.op == "t" ? Operation::truncate
                                                  : Operation::upsert;
    decoded_.changes.push_back({operation, of_value == Outcome::row, record.changes_key});
    if (!is_null) decode::append_source_position(decoded_.positions.open(), event);
    decoded_.positions.close();
    if (options_.gives_former_rows && event.op == "u" && event.before.data() != nullptr)
      add_former_row(record, index);
  }

  void add_former_row(const Record& record, size_t index) {
    if (value_reader_.read(record, PartReader::Image::before) != Outcome::row) {
      values_.take_back(index);
      return;
    }
    keep(index);
    decoded_.changes.push_back({Operation::former});
    decode::append_source_position(decoded_.positions.open(), value_reader_.event());
    decoded_.positions.close();
  }

  bool set_aside(Outcome outcome, Part part, size_t index) {
    Reject reject = values_.take_back(index);
    if (part == Part::key) (reject = keys_.take_back(index)).reason.insert(0, "in the key, ");
    if (outcome == Outcome::blocked) {
      decoded_.obstacle = {part, (part == Part::key ? key_reader_ : value_reader_).type()};
      return false;
    }
    if (outcome == Outcome::rejected)
      return decoded_.rejects.emplace_back(std::move(reject)).code != RejectCode::refused_schema;
    decoded_.null_values.push_back(index);
    return true;
  }

  const Options& options_;
  Decoded& decoded_;
  decode::Rows& values_;
  decode::Rows& keys_;
  PartReader value_reader_;
  PartReader key_reader_;
  bool has_changes_;
};

}  // namespace

bool Decoded::needs_fitting() const {
  return (obstacle && consumed == 0) || std::ranges::any_of(parts, [](const auto& rows) {
           return !rows->homeless.empty() || !rows->wanted_remainders.empty();
         });
}

Decoded Decoder::decode(std::span<const Record> records) const {
  Decoded decoded{.parts = {std::make_unique<decode::Rows>(values_.root_field(), values_.rules().decoding),
                            std::make_unique<decode::Rows>(keys_.root_field(), keys_.rules().decoding)}};
  decode::Rows& values = decoded.rows(Part::value);
  decode::Rows& keys = decoded.rows(Part::key);
  BatchReader reader(options_, values_, keys_, decoded);
  decoded.kept.reserve(records.size());
  decoded.types.reserve(records.size());

  for (size_t& index = decoded.consumed; index < records.size() && !values.is_full() && !keys.is_full();
       ++index) {
    if (index == sample_records) values.expect_growth(static_cast<double>(records.size()) / sample_records);
    if (reader.read(records[index], index)) continue;
    if (!decoded.obstacle) ++index;
    break;
  }
  return decoded;
}

}  // namespace calve::shape
