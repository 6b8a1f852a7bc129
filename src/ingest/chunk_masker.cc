#include "ingest/chunk_masker.h"

#include <nlohmann/json.hpp>
#include "base/ranges.h"
#include "base/text.h"
#include "shape/masker.h"
#include "shape/renamed_masks.h"

namespace calve::ingest {

using Outcome = shape::PartMasker::Outcome;

// Masks one record at a time, in place of whose views it puts its own.
class ChunkMasker::Pass {
 public:
  explicit Pass(const ChunkMasker& masker)
      : masker_(masker),
        mask_(*masker.shaping_.mask),
        values_(masker.shaping_, shape::Part::value, masker.values_),
        keys_(masker.shaping_, shape::Part::key, masker.keys_) {}

  // False if it is blocked.
  Result<bool> mask(const shape::Record& framed, std::string_view hashed_before, kafka::Record& record) {
    decode::Masking masking{mask_, masker_.placeholder_};
    if (!hashed_before.empty()) add_all(masking.hashed_before, split(hashed_before, ','));
    add_all(masking.hashed, masking.hashed_before);
    held_.clear();
    problem.reset();
    is_lost_delete =
        masker_.deletes_by_named_key_ && record.value.data() == nullptr && hides_columns(record.key);

    // An id in a header may have been lost with the rest of them.
    const bool is_unframed = record.has_unreadable_headers && record.value.data() != nullptr;
    if (!mask_key(framed, masking, record.key)) return false;
    if (masking.lossy != nullptr && masker_.is_keyed_by_kafka_) {
      return fail(ErrorKind::needs_decision,
                  "'{}' is part of the Kafka key, which identifies a row, so its mask must be 'hash'",
                  masking.lossy->field);
    }
    if (!is_unframed && !take(values_, values_.mask(framed, masking), record.value)) return false;
    if (is_unframed) problem = decode::RejectCode::bad_headers;
    if (problem) record.value = "";
    if (masking.unhashable != nullptr && !problem) {
      return fail(
          ErrorKind::needs_decision,
          "the records' schema gives '{}' a type other than text, which cannot hold a hash; make its mask "
          "'drop', and reload",
          masking.unhashable->field);
    }
    mask_headers(record, masking);
    return true;
  }

  std::optional<decode::RejectCode> problem;  // Why the last record's value is withheld.
  bool is_lost_delete = false;                // The last record's masked key no longer says which row goes.

 private:
  // The hash of a whole key is that of a column only if the key is nothing but its value.
  [[nodiscard]] bool hides_columns(std::string_view key) const {
    const decode::MaskRule* rule = mask_.for_key();
    if (rule == nullptr || key.data() == nullptr) return false;
    const bool is_plain = !key.starts_with('\0') && !(key.starts_with('{') && nlohmann::json::accept(key));
    return rule->action != decode::MaskAction::hash || masker_.of_plain_keys_ == nullptr || !is_plain;
  }

  bool mask_key(const shape::Record& framed, decode::Masking& masking, std::string_view& key) {
    const decode::MaskRule* rule = mask_.for_key();
    if (rule == nullptr) {
      const Outcome outcome = keys_.mask(framed, masking, masker_.of_plain_keys_);
      if (outcome != Outcome::unchanged || masker_.of_plain_keys_ == nullptr)
        return take(keys_, outcome, key);
      rule = masker_.of_plain_keys_;
    }
    // A string in JSON is masked as the text that it stands for.
    const auto text =
        key.starts_with('"') ? nlohmann::json::parse(key, nullptr, /*allow_exceptions=*/false) : nullptr;
    key = replace(*rule, text.is_string() ? text.get_ref<const std::string&>() : key, masking);
    return true;
  }

  bool take(const shape::PartMasker& part, Outcome outcome, std::string_view& bytes) {
    if (outcome == Outcome::masked) bytes = part.bytes();
    if (outcome == Outcome::unreadable)
      std::tie(problem, bytes) = std::pair(part.problem(), std::string_view());
    return outcome != Outcome::blocked;
  }

  std::string_view replace(const decode::MaskRule& rule, std::string_view bytes, decode::Masking& masking) {
    std::optional<std::string> text = bytes.data() != nullptr ? masking.replace(rule, bytes) : std::nullopt;
    return text ? std::string_view(held_.emplace_back(*std::move(text))) : std::string_view();
  }

  void mask_headers(kafka::Record& record, decode::Masking& masking) {
    headers_.clear();
    for (kafka::Header header : record.headers) {
      masking.has_hashed_large_value |= header.key == masked_large_header;
      if (header.key == masked_header || header.key == masked_large_header) continue;
      if (const decode::MaskRule* rule = mask_.for_header(header.key)) {
        header.value = replace(*rule, header.value, masking);
      } else if (header.key == "__debezium.oldkey" || header.key == "__debezium.newkey") {
        header.value = decode::redacted;  // It is a key, in a format that nothing states.
      }
      headers_.push_back(header);
    }
    if (!masking.hashed.empty())
      headers_.push_back({masked_header, held_.emplace_back(fmt::to_string(fmt::join(masking.hashed, ",")))});
    if (masking.has_hashed_large_value) headers_.push_back({masked_large_header, "true"});
    record.headers = headers_;
  }

  const ChunkMasker& masker_;
  const decode::Mask& mask_;
  shape::PartMasker values_;
  shape::PartMasker keys_;
  std::vector<kafka::Header> headers_;
  std::deque<std::string> held_;
};

ChunkMasker::ChunkMasker(const TableOptions& options, const shape::Shaper& shaper,
                         std::span<const shape::Shape> shapes)
    : shaping_(options.shaping),
      placeholder_(shaping_.decoding.has_change_events ? options.keying.unavailable_value : ""),
      is_keyed_by_kafka_(options.keying.has_index() && options.keying.key.empty()),
      deletes_by_named_key_(options.keying.mode == upsert::Mode::upsert && !options.keying.key.empty() &&
                            fold_case(options.keying.key[0]) != "_kafka.key"),
      values_(shaper.known(shape::Part::value)),
      keys_(shaper.known(shape::Part::key)) {
  for (const shape::Shape& shape : shapes) shaping_.mask = shape::follow_renames(shaping_.mask, shape);
  const std::vector<std::string>& key = options.keying.key;
  const decode::MaskPlace* place = key.size() == 1 ? shaping_.mask->fields().find(key[0]) : nullptr;
  if (place != nullptr) of_plain_keys_ = place->rule;
}

void ChunkMasker::withhold_misshapen(std::span<decode::Reject> rejects) const {
  for (decode::Reject& reject : shaping_.decoding.has_change_events ? rejects : rejects.first(0)) {
    if (reject.code != decode::RejectCode::unknown_operation && !reject.reason.contains("under 'after'"))
      continue;
    reject.code = decode::RejectCode::unmaskable;
    reject.reason = "it is no change event, so the fields to mask cannot be found, and its value is not kept";
  }
}

MaskedChunk ChunkMasker::mask(const RecordChunk& chunk, size_t begin) const {
  const auto records = std::make_shared<RecordChunk>();
  MaskedChunk masked{records};
  records->reserve(chunk.filled_bytes(), chunk.size());
  records->read_times = chunk.read_times;
  const std::vector<shape::Record> framed = chunk.to_decode(begin);
  Pass pass(*this);
  std::vector<kafka::Header> headers;
  for (size_t index = 0; index < chunk.size(); ++index) {
    kafka::Record record;
    if (index >= begin) {
      record = chunk.record(index, headers);
      record.has_unreadable_headers = framed[index - begin].has_unreadable_headers;
      const Result<bool> is_masked =
          pass.mask(framed[index - begin], chunk.last_header(index, masked_header), record);
      if (!is_masked) masked.failure = is_masked.error();
      if (is_masked != true) break;
    }
    if (pass.problem) {
      masked.withheld.push_back(
          {index, decode::RejectCode::unmaskable,
           fmt::format("it cannot be read ({}), so the fields to mask cannot be found, and its "
                       "value is not kept",
                       to_string(*pass.problem))});
    } else if (pass.is_lost_delete) {
      masked.withheld.push_back({index, decode::RejectCode::unmaskable,
                                 "it deletes a row, but the mask on _kafka.key hides which. Delete the row "
                                 "with another engine, and "
                                 "take that mask off; fields of the key can be masked by their names"});
    }
    records->append(chunk.partition_of(index), {&record, 1}, {});
  }
  records->finish();
  return masked;
}

std::vector<shape::Record> MaskedChunk::to_decode(size_t begin) const {
  std::vector<shape::Record> framed = records->to_decode(begin);
  for (const decode::Reject& reject : withheld) framed[reject.record - begin].refusal = &reject;
  return framed;
}

}  // namespace calve::ingest
