#include "sql/demands.h"

#include <map>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "sql/conditions.h"
#include "sql/syntax.h"

namespace calve::sql {
namespace {

using iceberg::Field;
using nlohmann::json;
using table::Predicate;

// DuckDB leaves out lists that are empty.
std::span<const json> list_in(const json& object, const char* key) {
  return object.contains(key) ? std::span(object.at(key).get_ref<const json::array_t&>())
                              : std::span<const json>();
}

template <typename T>
std::vector<T> pick(std::vector<T> all, std::span<const json> indexes) {
  std::vector<T> picked;
  for (const json& index : indexes) picked.push_back(all.at(index));
  return indexes.empty() ? all : picked;
}

// to_predicate() takes these to be in UTC.
bool is_zoned_cast(const json& expression) {
  return has(expression, "type", "OPERATOR_CAST") &&
         contains(expression, [](const json& type) { return has(type, "id", "TIMESTAMP WITH TIME ZONE"); });
}

class PlanReader {
 public:
  PlanReader(const std::deque<TableSource>& sources, bool is_utc) : sources_(sources), is_utc_(is_utc) {}

  std::map<size_t, Demand> read(const json& root) && {
    finish(trace(root));
    return std::move(demands_);
  }

 private:
  // A scan, and the filters and projections directly above it. Each of those treats every row on its
  // own, so a row that the filters drop has no effect on the result. Above a join, limit, window or
  // sample that is no longer so; and DuckDB has already moved down the filters that may move.
  struct Stream {
    size_t source;
    std::vector<const Field*> columns;
    std::vector<Predicate> filters;
  };

  std::optional<Stream> trace(const json& node) {
    const json& type = node.at("type");
    const auto children = list_in(node, "children");
    if (type == "LOGICAL_GET" && node.at("name").get<std::string>() == scan_function) return start(node);
    if ((type != "LOGICAL_FILTER" && type != "LOGICAL_PROJECTION") || children.size() != 1) {
      for (const json& child : children) finish(trace(child));
      return std::nullopt;
    }
    std::optional<Stream> stream = trace(children[0]);
    if (!stream) return std::nullopt;
    std::vector<const Field*> columns;
    for (const json& expression : list_in(node, "expressions")) {
      if (type == "LOGICAL_FILTER") {
        if (is_utc_ || !contains(expression, is_zoned_cast))
          stream->filters.push_back(to_predicate(expression, stream->columns));
      } else {
        columns.push_back(field_of(expression, stream->columns));
      }
    }
    stream->columns =
        type == "LOGICAL_FILTER" ? pick(stream->columns, list_in(node, "projection_map")) : columns;
    return stream;
  }

  Stream start(const json& scan) {
    Stream stream{.source = scan.at("parameters").at(0).at("value")};
    const std::vector<Field>& fields = sources_.at(stream.source).version.schema->fields;
    Demand& demand =
        demands_.try_emplace(stream.source, Predicate::any({}), std::set<iceberg::FieldId>{}).first->second;
    for (const json& column : scan.at("column_indexes")) {
      const size_t index = column.at("index").get<size_t>() - first_table_column;
      stream.columns.push_back(index < fields.size() ? &fields[index] : nullptr);
      if (index < fields.size()) add_needed(fields[index], column, *demand.fields);
    }
    stream.columns = pick(stream.columns, list_in(scan, "projection_ids"));
    return stream;
  }

  static void add_needed(const Field& field, const json& column, std::set<iceberg::FieldId>& needed) {
    const auto parts = list_in(column, "child_indexes");
    if (parts.empty() || field.type.id != iceberg::TypeId::structure) {
      needed.insert(field.id);
      return;
    }
    for (const json& part : parts) add_needed(field.type.fields.at(part.at("index")), part, needed);
  }

  void finish(std::optional<Stream> stream) {
    if (!stream) return;
    Predicate& filter = demands_.at(stream->source).filter;
    filter = Predicate::any({std::move(filter), Predicate::all(std::move(stream->filters))});
  }

  const std::deque<TableSource>& sources_;
  bool is_utc_;
  std::map<size_t, Demand> demands_;  // By source.
};

}  // namespace

Result<> learn_demands(Connection& connection, const std::string& sql, std::deque<TableSource>& sources) {
  // The first turns a long IN list into a join, which would hide it. The second changes the types of columns,
  // after which the plan cannot be written out.
  CALVE_TRY(connection.execute("set disabled_optimizers = 'in_clause,compressed_materialization'"));
  const auto text = CALVE_TRY(
      connection.evaluate(fmt::format("json_serialize_plan({}, optimize := true)", quote_text(sql))));
  CALVE_TRY(connection.execute("reset disabled_optimizers"));
  const bool is_utc = CALVE_TRY(connection.evaluate("current_setting('TimeZone')")) == "UTC";
  try {
    const json plan = json::parse(text.value_or(""));
    for (auto& [index, demand] : PlanReader(sources, is_utc).read(plan.at("plans").at(0))) {
      sources[index].demand = std::move(demand);
    }
  } catch (const std::exception& surprise) {
    log::debug("reading whole tables, as the query's plan was not understood: {}", surprise.what());
  }
  return {};
}

}  // namespace calve::sql
