#include "models/trino_types.h"

#include "base/encoding.h"
#include "base/text.h"
#include "sql/connection.h"

namespace calve::models {

using nlohmann::json;

Result<TrinoType> TrinoType::of_columns(const json& columns) {
  TrinoType row;
  row.raw_type_ = "row";
  for (const json& column : columns) {
    const std::string name = column.at("name");
    if (name.starts_with("_col") && parse_number<int>(name.substr(4)))
      return fail(ErrorKind::invalid, "column {} has no name; give it one with AS", row.names_.size() + 1);
    CALVE_TRY(in_context(fmt::format("the column '{}'", excerpt(name)),
                         row.add_field(name, column.at("typeSignature"))));
  }

  return row;
}

Result<> TrinoType::add_field(const std::string& name, const json& signature) {
  names_.push_back(name);
  children_.push_back(CALVE_TRY(of(signature)));
  return {};
}

std::string TrinoType::in_duckdb(std::string_view type_of_bytes) const {
  if (children_.empty()) return raw_type_ == "varbinary" ? std::string(type_of_bytes) : scalar_type_;
  std::vector<std::string> parts;
  parts.reserve(names_.size());
  for (const auto& [name, child] : std::views::zip(names_, children_))
    parts.push_back((raw_type_ == "row" ? sql::quote_name(name) + " " : "") + child.in_duckdb(type_of_bytes));
  if (raw_type_ == "array") return parts[0] + "[]";
  return fmt::format("{}({})", raw_type_ == "row" ? "struct" : "map", fmt::join(parts, ", "));
}

// Only a cast from text undoes the escapes in bytes.
std::string TrinoType::cast_of(std::string_view text) const {
  return fmt::format("cast(cast(cast({} as json) as {}) as {})", text, in_duckdb("varchar"),
                     in_duckdb("blob"));
}

Result<TrinoType> TrinoType::of(const json& signature) {
  static const std::map<std::string, std::string> plain{
      {"boolean", "boolean"},     {"tinyint", "integer"},
      {"smallint", "integer"},    {"integer", "integer"},
      {"bigint", "bigint"},       {"real", "float"},
      {"double", "double"},       {"varchar", "varchar"},
      {"char", "varchar"},        {"json", "varchar"},
      {"varbinary", "blob"},      {"uuid", "uuid"},
      {"date", "date"},           {"time", "time"},
      {"timestamp", "timestamp"}, {"timestamp with time zone", "timestamptz"}};
  TrinoType type;
  const std::string& raw = type.raw_type_ = signature.at("rawType");
  const json arguments = signature.value("arguments", json::array());
  if (raw.starts_with("time") && !arguments.empty() && arguments[0].at("value") > 6)
    return fail(ErrorKind::invalid, "a table holds times to the microsecond; cast it to a precision of 6");
  if (plain.contains(raw)) {
    type.scalar_type_ = plain.at(raw);
  } else if (raw == "decimal") {
    type.scalar_type_ = fmt::format("decimal({}, {})", arguments.at(0).at("value").get<int>(),
                                    arguments.at(1).at("value").get<int>());
  } else if (raw == "array" || raw == "map") {
    for (const json& argument : arguments) CALVE_TRY(type.add_field("", argument.at("value")));
    if (raw == "map" && type.children_.at(0).raw_type_ == "varbinary")
      return fail(ErrorKind::invalid, "cast its keys to varchar");
  } else if (raw == "row") {
    for (const json& argument : arguments) {
      const json name = argument.at("value").value("fieldName", json());
      if (name.is_null()) return fail(ErrorKind::invalid, "cast it to a row whose fields have names");
      CALVE_TRY(type.add_field(name.at("name"), argument.at("value").at("typeSignature")));
    }

  } else {
    return fail(ErrorKind::invalid, "a table has no type like {}; cast it to another", excerpt(raw));
  }
  return type;
}

json TrinoType::convert(json value) const {
  if (value.is_null()) return value;
  if (raw_type_ == "varbinary") {
    std::string escaped;
    for (const unsigned char byte : from_base64(value.get<std::string>()).value_or(""))
      escaped += fmt::format("\\x{:02X}", byte);
    return escaped;
  }
  if (raw_type_ == "row") {
    json fields = json::object();
    for (size_t index = 0; index < names_.size(); ++index)
      fields[names_[index]] = children_[index].convert(std::move(value.at(index)));
    return fields;
  }
  if (!children_.empty()) {
    for (json& element : value) element = children_.back().convert(std::move(element));
  }
  return value;
}

}  // namespace calve::models
