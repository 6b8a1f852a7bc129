#include "files/testing/reading.h"

#include <fmt/ranges.h>
#include <unicode/ucnv.h>

#include "avro/json.h"
#include "base/time_text.h"
#include "files/byte_stream.h"

namespace calve::files::testing {
namespace {

std::string spell_type(const avro::Type& type) {
  if (type.kind == avro::Kind::union_of) return spell_type(*type.branches.back());
  if (type.logical_type == "decimal") return fmt::format("decimal({},{})", type.precision, type.scale);
  return type.logical_type.empty() ? std::string(avro::name_of(type.kind)) : type.logical_type;
}

std::string spell_value(avro::Decoder& in, const avro::Type& declared) {
  const avro::Type& type = in.resolve(declared);
  if (type.kind == avro::Kind::string) return std::string(in.read_bytes());
  if (type.logical_type == "date") return format_date(in.read_int());
  if (type.logical_type.ends_with("-micros")) {
    std::string text = format_instant(from_epoch_micros(in.read_long()));
    if (type.logical_type != "timestamp-micros") text.pop_back();
    return type.logical_type == "time-micros" ? text.substr(text.find('T') + 1) : text;
  }
  if (type.logical_type == "decimal") {
    const std::string_view bytes = in.read_bytes();
    __uint128_t bits = (bytes[0] & 0x80) != 0 ? ~__uint128_t{0} : 0;
    for (const unsigned char byte : bytes) bits = bits << 8 | byte;
    return fmt::format("{}e-{}", static_cast<__int128>(bits), type.scale);
  }
  if (type.kind == avro::Kind::float64) return fmt::to_string(in.read_double());
  std::string json;
  avro::append_json(json, in, type, SIZE_MAX);
  return json;
}

Result<std::string> spell_record(std::string_view record, const avro::Type& type) {
  avro::Decoder in(record);
  std::vector<std::string> values;
  values.reserve(type.fields.size());
  for (const avro::Field& field : type.fields) values.push_back(spell_value(in, *field.type));
  if (!in.rest().empty()) in.reject("bytes follow the record");
  CALVE_TRY(in.status());
  return fmt::to_string(fmt::join(values, "|"));
}

Result<> add_source(Contents& contents, const Source& source) {
  const Source::Description& description = source.description();
  contents.names.push_back(description.name);
  for (const std::string& note : description.notes) contents.notes += note + "\n";
  std::optional<avro::Schema> schema;
  std::vector<std::string> columns;
  if (description.avro_schema) {
    schema = CALVE_TRY(avro::Schema::parse(*description.avro_schema));
    for (const avro::Field& field : schema->root().fields)
      columns.push_back(field.name + ":" + spell_type(*field.type));
  }
  contents.columns.push_back(fmt::to_string(fmt::join(columns, " ")));

  int64_t count = 0;
  const auto cursor = CALVE_TRY(source.read());
  while (auto piece = CALVE_TRY(cursor->next())) {
    const Records records = CALVE_TRY(piece->read());
    for (size_t i = 0; i < records.values.size(); ++i, ++count) {
      contents.rows.push_back(schema ? CALVE_TRY(spell_record(records.values[i], schema->root()))
                                     : std::string(records.values[i]));
      contents.places.push_back(records.places.at(i));
    }
  }
  CALVE_CHECK(description.checked_records.value_or(count) == count);
  return {};
}

}  // namespace

Result<Contents> read_files(const std::vector<NamedBytes>& files, const Settings& settings, Options options) {
  for (const auto& [name, value] : settings) CALVE_TRY(options.set(name, value));
  std::vector<Input> inputs;
  inputs.reserve(files.size());
  for (const NamedBytes& file : files)
    inputs.emplace_back(file.name, [&file] { return object_in_memory(file.bytes); });
  Contents contents;
  const auto sources = CALVE_TRY(survey(inputs, options));
  for (const auto& source : sources) CALVE_TRY(add_source(contents, *source));
  return contents;
}

Result<Contents> read_bytes(std::string bytes, const Settings& settings, Options options) {
  return read_files({{"upload", std::move(bytes)}}, settings, std::move(options));
}

std::string encode(const std::string& utf8, const char* encoding) {
  std::string bytes(4 * utf8.size() + 4, '\0');
  UErrorCode status = U_ZERO_ERROR;
  bytes.resize(ucnv_convert(encoding, "utf-8", bytes.data(), static_cast<int32_t>(bytes.size()), utf8.data(),
                            static_cast<int32_t>(utf8.size()), &status));
  CALVE_CHECK(U_SUCCESS(status));
  return bytes;
}

}  // namespace calve::files::testing
