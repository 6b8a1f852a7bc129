#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// Personal fields are taken out of a record's own bytes before it is decoded, so that nothing later can see
// them.
namespace calve::decode {

enum class MaskAction {
  drop,    // Null or, where the schema allows none, zero.
  redact,  // Text becomes `redacted`; anything else is dropped.
  hash,    // HMAC-SHA256, in hexadecimal.
};

constexpr std::string_view redacted = "[redacted]";

// Whether two full names are the same, or one lies inside the other.
bool overlap(std::string_view field, std::string_view other);

struct MaskRule {
  std::string field;  // In full.
  MaskAction action;
  mutable std::atomic<bool> has_matched = false;
};

// A place in a record. Lists and unions are no steps, and the keys of maps are.
struct MaskPlace {
  // Null if nothing under that name is masked. Case is ignored, and the name may itself have dots.
  [[nodiscard]] const MaskPlace* find(std::string_view name) const;

  std::string step;
  const MaskRule* rule = nullptr;  // For all that lies under it.
  std::vector<MaskPlace> children;
};

// Thread-safe once all its rules are added.
class Mask {
 public:
  explicit Mask(std::string secret) : secret_(std::move(secret)) {}
  // The rules of `base`, which also holds at these places.
  Mask(std::shared_ptr<const Mask> base, MaskPlace fields);

  // `_kafka.key` and `_kafka.headers.NAME` mean those parts of the record. One field inside another is
  // `invalid`.
  Result<> add(const std::string& field, MaskAction action);

  [[nodiscard]] const std::deque<MaskRule>& rules() const { return rules_; }
  [[nodiscard]] const MaskPlace& fields() const { return fields_; }
  // The same under `before` and `after`.
  [[nodiscard]] const MaskPlace& fields_of_events() const { return fields_of_events_; }
  [[nodiscard]] const MaskRule* for_key() const { return key_; }
  [[nodiscard]] const MaskRule* for_header(std::string_view name) const;
  [[nodiscard]] const std::string& secret() const { return secret_; }

 private:
  void place_in_events();

  std::shared_ptr<const Mask> base_;  // It has the rules, if this has none.
  std::string secret_;
  std::deque<MaskRule> rules_;
  MaskPlace fields_;
  MaskPlace fields_of_events_;
  const MaskRule* key_ = nullptr;
  std::vector<std::pair<std::string, const MaskRule*>> headers_;
};

// The masking of one record.
struct Masking {
  // What takes the place of text. Nothing if it is to be dropped.
  std::optional<std::string> replace(const MaskRule& rule, std::string_view text);
  // For a value that is not text, and that can only be dropped.
  void note_other(const MaskRule& rule);

  const Mask& mask;
  std::string_view placeholder{};  // It stands for a value that a change leaves out, and so stays.
  // The record has been masked before, as a dead letter has, and these fields hold hashes.
  std::set<std::string, std::less<>> hashed_before{};

  std::set<std::string> hashed{};
  bool has_hashed_large_value = false;   // Of a change.
  const MaskRule* lossy = nullptr;       // One that has dropped or redacted something.
  const MaskRule* unhashable = nullptr;  // One that was to hash something other than text.
};

// Appends the masked bytes to `out`. False if the bytes are not what they should be.
bool mask_json(std::string_view json, const MaskPlace& place, Masking& masking, std::string& out);

}  // namespace calve::decode
