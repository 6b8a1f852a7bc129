#pragma once

#include <map>
#include <memory>
#include <optional>

#include "decode/rows.h"
#include "shape/part_plans.h"

namespace calve::shape {

// Reads one part of one batch's records into its rows. Not thread-safe.
class PartReader {
 public:
  enum class Outcome {
    row,
    nothing,    // The part is null.
    no_image,   // A delete or a truncate that comes without a row.
    no_change,  // A change event that is about no row.
    rejected,   // The rows have the reason.
    blocked,    // Its schema is yet to be learnt, or united with the columns.
  };
  // Which row of a change event is read. The usual one is `after` or, for a delete, `before`.
  enum class Image { usual, before };

  // The arguments must outlive it.
  PartReader(const Options& options, Part part, const PartPlans& plans, decode::Rows& rows);

  Outcome read(const Record& record, Image image = Image::usual);

  // Of the last record.
  [[nodiscard]] const WriterType* type() const { return type_; }
  [[nodiscard]] const decode::ChangeEvent& event() const { return event_; }

 private:
  // Most records begin with the same id as the one before them, and so need no look-up.
  struct Precedent {
    std::string_view topic;
    std::string_view prefix;
    const PartPlans::ForType* compiled = nullptr;
  };

  [[nodiscard]] bool follows_last(const Record& record) const;
  Outcome read_like_last(const Record& record);
  Outcome read_any(const Record& record, Image image);
  Outcome read_event(const PartPlans::ForType* compiled, std::string_view payload, Image image);
  // With no type, by the schemaless plan.
  Outcome read_row(const PartPlans::ForType* compiled, std::string_view payload);
  Outcome fill(const decode::Plan& plan, std::string_view payload);
  Outcome try_out(const PartPlans::ForType& compiled, std::string_view payload);
  Outcome refuse(decode::Reject reject);

  Part part_;
  size_t bytes_max_;
  Framer framer_;
  const PartPlans& plans_;
  decode::Rows& rows_;
  Precedent last_;
  const WriterType* type_ = nullptr;
  bool is_refusal_ = false;  // It ends the batch.
  std::map<const WriterType*, std::unique_ptr<decode::EventReader>> event_readers_;
  decode::ChangeEvent event_;
};

}  // namespace calve::shape
