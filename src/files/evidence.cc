#include "files/evidence.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/text.h"

namespace calve::files {
namespace {

using iceberg::TypeId;

constexpr unsigned date_readings = 0b000'0111;
constexpr unsigned time_reading = 0b000'1000;
constexpr unsigned number_readings = 0b011'0000;
constexpr unsigned boolean_reading = 0b100'0000;

unsigned readings_for(const iceberg::Type* known) {
  if (known == nullptr) return date_readings | time_reading | number_readings | boolean_reading;
  switch (known->id) {
    case TypeId::boolean: return boolean_reading;
    case TypeId::int32:
    case TypeId::int64:
    case TypeId::float32:
    case TypeId::float64:
    case TypeId::decimal: return number_readings;
    case TypeId::date:
    case TypeId::timestamp:
    case TypeId::timestamptz: return date_readings;
    case TypeId::time: return time_reading;
    case TypeId::string: return 0;
    // The others have one spelling too, so they are checked in a boolean's place.
    default: return boolean_reading;
  }
}

bool is_spelled_as(const iceberg::Type* known, std::string_view value) {
  if (known == nullptr || known->id == TypeId::boolean)
    return parse_boolean(value, known != nullptr).has_value();
  if (known->id == TypeId::uuid) return is_uuid(value);
  if (known->is_nested()) return false;
  const auto bytes = from_base64(value);
  return bytes && (known->id == TypeId::binary || std::ssize(*bytes) == known->length);
}

void add_number(Needs& needs, const Numeral& numeral, Cell::Kind kind) {
  constexpr int safe_digits = 18;
  needs.is_sure |= numeral.look == Numeral::Look::number;
  // A long has no negative zero.
  needs.exceeds_long |= !numeral.is_whole || (numeral.digits == 0 && numeral.is_negative) ||
                        (numeral.digits > safe_digits && !numeral.to_long());
  if (!needs.exceeds_double && kind != Cell::Kind::number) needs.exceeds_double = !numeral.fits_double();
  needs.exceeds_decimal |= numeral.special != Numeral::Special::none;
  needs.integer_digits = std::max(needs.integer_digits, numeral.digits + numeral.exponent);
  needs.scale = std::max(needs.scale, -numeral.exponent);
}

}  // namespace

void Example::offer(int64_t offered_place, std::string_view offered_text) {
  if (offered_place >= place) return;
  place = offered_place;
  text = excerpt(offered_text, 64);
}

void Needs::add(const Needs& other) {
  is_sure |= other.is_sure;
  exceeds_long |= other.exceeds_long;
  exceeds_double |= other.exceeds_double;
  exceeds_decimal |= other.exceeds_decimal;
  integer_digits = std::max(integer_digits, other.integer_digits);
  scale = std::max(scale, other.scale);
  has_time |= other.has_time;
  has_zoned |= other.has_zoned;
  has_unzoned |= other.has_unzoned;
}

Evidence::Evidence(const iceberg::Type* known, const Options& options)
    : known_(known), options_(&options), possible_(readings_for(known)) {
  if (options.decimal_mark)
    possible_ &= ~bit(options.decimal_mark == '.' ? Reading::decimal_comma : Reading::decimal_point);
  if (options.date_order) possible_ &= ~date_readings | bit(static_cast<Reading>(*options.date_order));
}

void Evidence::observe(std::string_view value, Cell::Kind kind, int64_t place) {
  if (place < first.place) first.offer(place, value);
  if ((possible_ & number_readings) != 0) observe_number(value, kind, place);
  if ((possible_ & (date_readings | time_reading)) != 0) observe_moment(value, place);
  if (allows(Reading::boolean)) {
    at(Reading::boolean).needs.is_sure = true;
    if (!is_spelled_as(known_, value)) rule_out(Reading::boolean, value, place);
  }
}

void Evidence::rule_out(Reading reading, std::string_view value, int64_t place) {
  possible_ &= ~bit(reading);
  at(reading).refutation.offer(place, value);
}

void Evidence::observe_number(std::string_view value, Cell::Kind kind, int64_t place) {
  const bool is_roomy = known_ == nullptr || known_->id == TypeId::int64 || known_->id == TypeId::float64;
  if (is_roomy && parse_plain_whole(value)) {
    const int digits = static_cast<int>(value.size()) - (value[0] == '-' ? 1 : 0);
    for (Needs* needs : {&at(Reading::decimal_point).needs, &at(Reading::decimal_comma).needs}) {
      needs->is_sure = true;
      needs->integer_digits = std::max(needs->integer_digits, digits);
    }
    return;
  }
  std::optional<Numeral> numeral;
  for (const Reading reading : {Reading::decimal_point, Reading::decimal_comma}) {
    if (!allows(reading)) continue;
    const bool is_written = kind != Cell::Kind::number;
    if (!numeral || (is_written && numeral->has_mark)) {
      numeral = parse_numeral(value, is_written && reading == Reading::decimal_comma ? ',' : '.');
    }
    if (!numeral || (known_ == nullptr && numeral->look == Numeral::Look::code)) {
      rule_out(reading, value, place);
      continue;
    }
    if (is_written && numeral->has_mark && place < marked_number.place) marked_number.offer(place, value);
    // A misfit rules nothing out: that a long cannot hold 1.5 is no reason to read 1.500 as 1500.
    if (known_ != nullptr && !known_type_holds(*numeral, kind)) at(reading).misfit.offer(place, value);
    add_number(at(reading).needs, *numeral, kind);
  }
}

bool Evidence::known_type_holds(const Numeral& numeral, Cell::Kind kind) const {
  if (known_->id == TypeId::decimal) return numeral.scaled(known_->precision, known_->scale).has_value();
  if (known_->id == TypeId::float32) return numeral.fits_float();
  if (known_->id == TypeId::float64) return kind == Cell::Kind::number || numeral.fits_double();
  const auto whole = numeral.to_long();
  return whole && (known_->id == TypeId::int64 || std::in_range<int32_t>(*whole));
}

void Evidence::observe_moment(std::string_view value, int64_t place) {
  const auto moment = parse_moment(value);
  for (const Reading reading : {Reading::dmy, Reading::mdy, Reading::ymd, Reading::time_of_day}) {
    if (!allows(reading)) continue;
    if (!moment ||
        (reading == Reading::time_of_day ? moment->has_date : !moment->days[std::to_underlying(reading)])) {
      rule_out(reading, value, place);
      continue;
    }
    Needs& needs = at(reading).needs;
    needs.is_sure |= !moment->is_doubtful;
    needs.has_time |= moment->has_time;
    (moment->utc_offset_micros ? needs.has_zoned : needs.has_unzoned) = true;
    if (known_ != nullptr && !known_type_holds(*moment)) at(reading).misfit.offer(place, value);
  }
  if (!moment ||
      (moment->days[0] == moment->days[1] && moment->days[1] == moment->days[2] && !moment->has_short_year))
    return;
  has_dotted_dates |= moment->has_dots;
  if (moment->has_short_year) short_year.offer(place, value);
  for (size_t left_out = 0; left_out < 3; ++left_out) {
    if (moment->days[(left_out + 1) % 3] != moment->days[(left_out + 2) % 3])
      disputed_dates[left_out].offer(place, value);
  }
}

bool Evidence::known_type_holds(const Moment& moment) const {
  if (known_->id == TypeId::timestamptz) return moment.utc_offset_micros || options_->utc_offset_micros;
  return !moment.utc_offset_micros && (known_->id != TypeId::date || moment.micros == 0);
}

void Evidence::merge(const Evidence& other) {
  const auto keep_first = [](Example& mine, const Example& theirs) {
    if (theirs.place < mine.place) mine = theirs;
  };
  possible_ &= other.possible_;
  for (size_t i = 0; i < reading_count; ++i) {
    readings_[i].needs.add(other.readings_[i].needs);
    keep_first(readings_[i].refutation, other.readings_[i].refutation);
    keep_first(readings_[i].misfit, other.readings_[i].misfit);
  }
  keep_first(first, other.first);
  keep_first(marked_number, other.marked_number);
  for (size_t i = 0; i < disputed_dates.size(); ++i) keep_first(disputed_dates[i], other.disputed_dates[i]);
  keep_first(short_year, other.short_year);
  has_dotted_dates |= other.has_dotted_dates;
}

const Example& Evidence::last_refutation() const {
  const auto lateness = [](const UnderReading& each) { return each.refutation ? each.refutation.place : 0; };
  return std::ranges::max_element(readings_, {}, lateness)->refutation;
}

}  // namespace calve::files
