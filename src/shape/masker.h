#pragma once

#include <string>

#include "decode/mask.h"
#include "shape/library.h"

namespace calve::shape {

// Masks one part of one batch's records, keeping their framing. Not thread-safe.
class PartMasker {
 public:
  enum class Outcome {
    unchanged,
    masked,
    unreadable,  // So its fields cannot be found.
    blocked,     // Its schema is yet to be learnt.
  };

  // The arguments must outlive it.
  PartMasker(const Options& options, Part part, const KnownSchemas& known)
      : part_(part),
        has_change_events_(options.decoding.has_change_events),
        framer_(options, part),
        known_(known) {}

  // `of_scalars` is for a part whose schema is one value, with no fields.
  Outcome mask(const Record& record, decode::Masking& masking, const decode::MaskRule* of_scalars = nullptr);

  // After `masked`.
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  // After `unreadable`.
  [[nodiscard]] decode::RejectCode problem() const { return problem_; }

 private:
  Outcome mask_fields(const Record& record, const decode::MaskPlace& place, decode::Masking& masking);
  Outcome refuse(decode::RejectCode problem);

  Part part_;
  bool has_change_events_;
  decode::MaskPlace scalar_;
  Framer framer_;
  const KnownSchemas& known_;
  std::string bytes_;
  decode::RejectCode problem_{};
};

}  // namespace calve::shape
