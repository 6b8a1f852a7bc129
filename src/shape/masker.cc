#include "shape/masker.h"
#include "base/text.h"

namespace calve::shape {

using decode::RejectCode;

PartMasker::Outcome PartMasker::mask(const Record& record, decode::Masking& masking,
                                     const decode::MaskRule* of_scalars) {
  scalar_.rule = of_scalars;
  const decode::Mask& mask = masking.mask;
  if (record.of(part_).bytes.data() == nullptr || mask.fields().children.empty()) return Outcome::unchanged;
  const bool is_event = part_ == Part::value && has_change_events_;
  const Outcome outcome = mask_fields(record, is_event ? mask.fields_of_events() : mask.fields(), masking);
  return outcome == Outcome::unreadable && framer_.is_guessing() ? Outcome::unchanged : outcome;
}

PartMasker::Outcome PartMasker::mask_fields(const Record& record, const decode::MaskPlace& place,
                                            decode::Masking& masking) {
  const std::string_view bytes = record.of(part_).bytes;
  auto opened = framer_.open(record);
  if (!opened) return refuse(opened.error().code);
  decode::Frame& frame = opened->frame;
  const decode::WriterSchema* schema = nullptr;
  size_t type = 0;
  bool is_scalar = false;
  if (opened->content == Framer::Content::with_schema) {
    const auto known = known_.find(opened->key);
    if (known == known_.end()) {
      const bool is_plain = frame.selector.data() == nullptr && frame.framing < decode::Framing::glue &&
                            known_.contains(plain_keys_of(record.topic));
      return is_plain ? Outcome::unchanged : Outcome::blocked;
    }
    schema = known->second.provenance.schema.get();
    if (schema == nullptr) return refuse(known->second.problem.code);
    const std::optional<size_t> selected = schema->select(frame.payload, frame.selector);
    if (!selected) return refuse(RejectCode::bad_framing);
    if (selected == decode::WriterSchema::null_type) return Outcome::unchanged;
    type = *selected;
    const auto learnt = known->second.types.find(type);
    if (learnt == known->second.types.end()) return Outcome::blocked;
    is_scalar = learnt->second->is_wrapped && scalar_.rule != nullptr;
    // Text or bytes with nothing around them are for the caller to mask.
    if (is_scalar && known->second.provenance.id.empty()) return Outcome::unchanged;
  } else if (opened->content == Framer::Content::nothing) {
    // A key that is kept only as bytes may be JSON all the same.
    frame = {.payload = frame.payload.data() != nullptr ? frame.payload : bytes};
    if (part_ == Part::value || !trim(frame.payload).starts_with('{')) return Outcome::unchanged;
  }

  std::string_view after;
  if (frame.is_compressed) {
    // Glue's header, without compression, and the number of the message if there is one.
    const decode::Frame whole = framer_.open(record)->frame;
    bytes_.assign(bytes.substr(0, frame.id.end() - bytes.begin()))[1] = 0;
    frame.payload = whole.payload.substr(whole.payload.size() - frame.payload.size());
    bytes_.append(whole.payload.begin(), frame.payload.begin());
  } else {
    bytes_.assign(bytes.begin(), frame.payload.begin());
    after = {frame.payload.end(), bytes.end()};
  }
  const std::optional<RejectCode> problem =
      schema != nullptr ? schema->mask(type, frame.payload, is_scalar ? scalar_ : place, masking, bytes_)
      : mask_json(frame.payload, place, masking, bytes_) ? std::nullopt
                                                         : std::optional(RejectCode::malformed_json);
  if (problem) return opened->content == Framer::Content::nothing ? Outcome::unchanged : refuse(*problem);
  bytes_ += after;
  return Outcome::masked;
}

PartMasker::Outcome PartMasker::refuse(RejectCode problem) {
  problem_ = problem;
  return Outcome::unreadable;
}

}  // namespace calve::shape
