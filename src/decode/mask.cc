#include "decode/mask.h"

#include <strings.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/text.h"
#include "decode/change_event.h"

namespace calve::decode {
namespace {

constexpr std::string_view key_name = "_kafka.key";
constexpr std::string_view header_prefix = "_kafka.headers.";

bool is_same_name(std::string_view folded, std::string_view name) {
  if (std::ranges::any_of(name, [](unsigned char byte) { return byte >= 0x80; }))
    return folded == fold_case(name);
  return std::ranges::equal(folded, name, {}, {},
                            [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; });
}

bool looks_hashed(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool overlap(std::string_view field, std::string_view other) {
  const std::string one = fold_case(field) + ".";
  const std::string two = fold_case(other) + ".";
  return one.starts_with(two) || two.starts_with(one);
}

const MaskPlace* MaskPlace::find(std::string_view name) const {
  if (rule != nullptr) return this;
  const size_t dot = name.find('.');
  for (const MaskPlace& child : children) {
    if (is_same_name(child.step, name.substr(0, dot)))
      return dot == std::string_view::npos ? &child : child.find(name.substr(dot + 1));
  }
  return nullptr;
}

Mask::Mask(std::shared_ptr<const Mask> base, MaskPlace fields)
    : base_(std::move(base)),
      secret_(base_->secret_),
      fields_(std::move(fields)),
      key_(base_->key_),
      headers_(base_->headers_) {
  place_in_events();
}

void Mask::place_in_events() {
  fields_of_events_.children = {{"before", nullptr, fields_.children}, {"after", nullptr, fields_.children}};
}

Result<> Mask::add(const std::string& field, MaskAction action) {
  const std::string folded = fold_case(field);
  const std::vector<std::string> steps = split(folded, '.');
  if (std::ranges::contains(steps, "") || field.contains(',') || steps.size() > 32)
    return fail(ErrorKind::invalid, "this is not a field's name, such as email or user.phone");
  for (const MaskRule& other : rules_) {
    if (overlap(other.field, field))
      return fail(ErrorKind::invalid, "it overlaps with '{}'; keep one of the two", excerpt(other.field));
  }
  const MaskRule* rule = &rules_.emplace_back(field, action);
  if (folded == key_name) {
    key_ = rule;
  } else if (folded.starts_with(header_prefix)) {
    headers_.emplace_back(folded.substr(header_prefix.size()), rule);
  } else if (steps[0] == "_kafka" || steps[0] == "_kafka_key" || steps[0] == "_raw") {
    return fail(ErrorKind::invalid, "name a field of the records, {} or {}NAME", key_name, header_prefix);
  } else {
    MaskPlace* place = &fields_;
    for (const std::string& step : steps) {
      const auto found = std::ranges::find(place->children, step, &MaskPlace::step);
      place = found != place->children.end() ? &*found : &place->children.emplace_back(step);
    }
    place->rule = rule;
    place_in_events();
  }
  return {};
}

const MaskRule* Mask::for_header(std::string_view name) const {
  const auto found =
      std::ranges::find_if(headers_, [&](const auto& each) { return is_same_name(each.first, name); });
  return found == headers_.end() ? nullptr : found->second;
}

std::optional<std::string> Masking::replace(const MaskRule& rule, std::string_view text) {
  if (!rule.has_matched.load(std::memory_order_relaxed)) rule.has_matched = true;
  if (rule.action != MaskAction::hash) {
    lossy = &rule;
    return rule.action == MaskAction::drop ? std::nullopt : std::optional(std::string(redacted));
  }
  if (!placeholder.empty() && text == placeholder) return std::string(text);
  hashed.insert(rule.field);
  has_hashed_large_value |= !placeholder.empty() && text.size() >= large_value_bytes_min;
  const auto covers_it = [&](const std::string& field) { return overlap(field, rule.field); };
  if (looks_hashed(text) && std::ranges::any_of(hashed_before, covers_it)) return std::string(text);
  return to_hex(crypto::hmac_sha256(mask.secret(), text));
}

void Masking::note_other(const MaskRule& rule) {
  if (!rule.has_matched.load(std::memory_order_relaxed)) rule.has_matched = true;
  (rule.action == MaskAction::hash ? unhashable : lossy) = &rule;
}

}  // namespace calve::decode
