#include <arrow/array.h>

#include "base/text.h"
#include "registry/testing/fake_registry.h"
#include "shape/masker.h"
#include "shape/shaper.h"
#include "shape/stored_notes.h"
#include "targets.h"

namespace calve::fuzz {
namespace {

constexpr std::string_view schema_end = "\n--\n";

// Masking what has been masked must succeed.
void mask_all(std::span<const shape::Record> records, const shape::Shaper& shaper) {
  decode::Mask mask("secret");
  for (char name = 'a'; name <= 'z'; ++name)
    CALVE_CHECK(mask.add({name}, static_cast<decode::MaskAction>(name % 3)).has_value());
  for (const char* name : {"id", "name", "tags", "after.id"})
    CALVE_CHECK(mask.add(name, decode::MaskAction::redact).has_value());
  shape::PartMasker masker(shaper.options(), shape::Part::value, shaper.known(shape::Part::value));
  for (shape::Record record : records) {
    decode::Masking masking{mask};
    if (masker.mask(record, masking) != shape::PartMasker::Outcome::masked) continue;
    const std::string padded = masker.bytes() + std::string(decode::record_padding, '\0');
    record.value.bytes = std::string_view(padded).substr(0, masker.bytes().size());
    CALVE_CHECK(masker.mask(record, masking) != shape::PartMasker::Outcome::unreadable ||
                masker.problem() == decode::RejectCode::too_large);
  }
}

// Whatever it is given, the rows must be valid Arrow and the columns valid Iceberg.
void decode_all(std::span<const shape::Record> records, const shape::Options& options,
                registry::Registry& registry) {
  ManualClock clock;
  shape::Shaper shaper(options, registry, clock);
  shape::Shape shape;
  while (!records.empty()) {
    CALVE_CHECK(shaper.learn(records).has_value());
    mask_all(records, shaper);
    shape = shaper.fit(std::move(shape), records).value();
    const auto decoder = shaper.decoder(shape);
    const shape::Decoded decoded = decoder->decode(records);
    CALVE_CHECK(!decoded.needs_fitting() && decoded.consumed > 0);
    CALVE_CHECK(decoded.kept.size() + decoded.rejects.size() + decoded.null_values.size() ==
                decoded.consumed);
    CALVE_CHECK(arrow::MakeArray(decoded.rows(shape::Part::value).finish())->ValidateFull().ok());
    records = records.subspan(decoded.consumed);
  }
  iceberg::assign_ids(shape.value.fields, {});
  CALVE_CHECK(iceberg::check_fields(shape.value.fields).has_value());
  const shape::StoredNotes stored =
      shape::parse_notes(to_json(shape.value.notes, shape.value.history)).value();
  CALVE_CHECK(stored.notes == shape.value.notes && stored.history == shape.value.history);
}

}  // namespace

// Several schemas are versions of one subject, and the records take them in turn.
void records(std::string_view input, std::optional<registry::Language> language, bool are_changes) {
  const shape::Options options{
      .decoding = {.has_keyed_changes = are_changes,
                   .has_change_events = are_changes,
                   .record_bytes_max = 4_KiB,
                   .columns_max = 60},
      .compatibility = input.size() % 4 == 0 ? shape::Compatibility::full : shape::Compatibility::lossless};
  registry::testing::FakeRegistry registry;
  std::vector<std::string> prefixes;
  for (size_t end = input.find(schema_end); language && end != std::string_view::npos && prefixes.size() < 3;
       end = input.find(schema_end)) {
    prefixes.push_back(registry.add("t-value", std::string(input.substr(0, end)), *language));
    input.remove_prefix(end + schema_end.size());
  }
  if (prefixes.empty()) prefixes.emplace_back();

  std::deque<std::string> padded;
  std::vector<shape::Record> records;
  for (const std::string& line : split(input, '\n') | std::views::take(8)) {
    const std::string bytes = prefixes[records.size() % prefixes.size()] + line;
    records.push_back(
        {"t",
         {std::string_view(padded.emplace_back(bytes + std::string(decode::record_padding, '\0')))
              .substr(0, bytes.size())}});
  }
  decode_all(records, options, registry);
}

void changes(std::string_view input) {
  using registry::Language;
  const auto language = input.starts_with("syntax")  ? std::optional(Language::protobuf)
                        : input.contains(schema_end) ? std::optional(Language::avro)
                                                     : std::nullopt;
  records(input, language, true);
}

}  // namespace calve::fuzz
