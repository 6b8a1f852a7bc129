#include "decode/json_reader.h"

#include <simdjson.h>

#include "base/text.h"
#include "base/units.h"
#include "decode/scalar.h"

namespace calve::decode {
namespace {

constexpr auto malformed = RejectCode::malformed_json;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

static_assert(record_padding >= simdjson::SIMDJSON_PADDING);

}  // namespace

// The first stage that both of simdjson's parsers are built on, for this processor. Their own second
// stages cost more per value than walking its index does.
struct JsonReader::Scanner {
  std::unique_ptr<simdjson::internal::dom_parser_implementation> stage;
  std::vector<uint8_t> unescaped;  // Room for all of one record's strings.
  uint8_t* unescaped_end = nullptr;
};

JsonReader::JsonReader() : scanner_(std::make_unique<Scanner>()) {
  CALVE_CHECK(simdjson::get_active_implementation()->create_dom_parser_implementation(
                  4_KiB, 1, scanner_->stage) == simdjson::SUCCESS);
}

JsonReader::~JsonReader() = default;

bool JsonReader::open(std::string_view record) {
  CALVE_CHECK(*record.end() == '\0');
  if (record.starts_with(byte_order_mark)) record.remove_prefix(byte_order_mark.size());
  auto& stage = *scanner_->stage;
  if (record.size() > stage.capacity()) {
    // It reserves four bytes for each, so a large record gets little room to grow.
    if (stage.set_capacity(record.size() + std::min(record.size() / 4, 256_KiB)) != simdjson::SUCCESS)
      throw std::bad_alloc();
  }
  switch (stage.stage1(reinterpret_cast<const uint8_t*>(record.begin()), record.size(),
                       simdjson::stage1_mode::regular)) {
    case simdjson::SUCCESS: break;
    case simdjson::UTF8_ERROR: return refuse(RejectCode::invalid_utf8, "the record is not valid UTF-8");
    case simdjson::EMPTY: return refuse(malformed, "the record is empty");
    case simdjson::UNESCAPED_CHARS:
      return refuse(malformed, "a string holds a control character that is not escaped");
    default: return refuse(malformed, "a string is never closed");
  }
  bytes_ = record.begin();
  next_ = stage.structural_indexes.get();
  last_ = next_ + stage.n_structural_indexes;
  CALVE_CHECK(last_[0] == record.size() && last_[1] == record.size());
  depth_ = 0;
  has_escapes_ = record.contains('\\');
  if (has_escapes_) {
    scanner_->unescaped.resize(std::max(scanner_->unescaped.size(), record.size() + record_padding));
    scanner_->unescaped_end = scanner_->unescaped.data();
  }
  return true;
}

bool JsonReader::unescape(std::string_view& text) {
  if (!text.contains('\\')) return true;
  uint8_t* begin = scanner_->unescaped_end;
  uint8_t* end = scanner_->stage->parse_string(reinterpret_cast<const uint8_t*>(text.begin()), begin,
                                               /*allow_replacement=*/false);
  if (end == nullptr) return refuse(malformed, "a string holds a bad escape or half a surrogate pair");
  scanner_->unescaped_end = end;
  text = {reinterpret_cast<const char*>(begin), reinterpret_cast<const char*>(end)};
  return true;
}

bool JsonReader::skip(JsonToken& token, Content& content) {
  if (!token.is_container()) {
    const bool is_typed = token.kind != JsonKind::number || natural_type(token.number);
    content = token.kind == JsonKind::null ? Content::blank : is_typed ? Content::typed : Content::untyped;
    return true;
  }
  content = Content::blank;
  const auto skip_child = [&](Content least) {
    JsonToken child;
    Content child_content{};
    if (!read(child) || !skip(child, child_content)) return false;
    content = std::max({content, child_content, least});
    return true;
  };
  const bool valid = token.kind == JsonKind::array
                         ? each_element([&] { return skip_child(Content::untyped); })
                         : each_member([&](auto, auto) { return skip_child(Content::blank); });
  if (valid) close(token);
  return valid;
}

bool JsonReader::refuse(RejectCode code, std::string reason) {
  code_ = code;
  reason_ = std::move(reason);
  return false;
}

bool JsonReader::refuse_grammar() {
  if (next_ + 1 >= last_) return refuse(malformed, "the record is cut short, or its last bracket is wrong");
  return refuse(
      malformed,
      fmt::format("a comma, colon, quote or bracket is missing or out of place at byte {}", *next_));
}

bool JsonReader::refuse_trailing() {
  return refuse(malformed, "text follows the value; send one object per record");
}

bool JsonReader::refuse_token(const JsonToken& token) {
  return refuse(malformed, fmt::format("'{}' is not a JSON value", excerpt(token.json)));
}

bool JsonReader::refuse_depth() {
  return refuse(RejectCode::too_deep, fmt::format("the record is nested more than {} deep", json_depth_max));
}

}  // namespace calve::decode
