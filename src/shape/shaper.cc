#include "shape/shaper.h"

#include "shape/inference.h"
#include "shape/unite.h"

namespace calve::shape {
namespace {

// Records with more new versions than this are taken in several steps.
constexpr int new_versions_max = 64;

bool contains_any(const decode::SourceField& source, const std::set<const decode::SourceField*>& fields) {
  return fields.contains(&source) ||
         std::ranges::any_of(source.children, [&](const auto& child) { return contains_any(child, fields); });
}

// The oldest first.
std::vector<const WriterType*> types_in(const KnownSchemas& schemas) {
  std::vector<const WriterType*> types;
  for (const KnownSchema& schema : schemas | std::views::values) {
    for (const auto& type : schema.types | std::views::values) types.push_back(type.get());
  }
  std::ranges::stable_sort(types, {}, [](const WriterType* type) { return type->provenance.rank; });
  return types;
}

}  // namespace

Result<> Shaper::learn(std::span<const Record> records) {
  return values_.learn(records).and_then([&] { return keys_.learn(records); });
}

// The decoder alone judges what fits, so the two can never disagree.
Result<Shape> Shaper::fit(Shape shape, std::span<const Record> records) const {
  std::set<std::pair<Part, decode::ColumnPath>> grown;
  for (int new_versions = 0;;) {
    const auto reader = decoder(shape);
    const Decoded decoded = reader->decode(records);
    // Schemas go first, since they say more about a field than its values do.
    if (decoded.obstacle && decoded.obstacle->type != nullptr && new_versions++ < new_versions_max) {
      const auto [part, type] = *decoded.obstacle;
      shape.of(part) = CALVE_TRY(unite(std::move(shape.of(part)), *type, Rules(options_, part)));
      continue;
    }
    bool has_grown = false;
    for (const Part part : both_parts) {
      const decode::Rows& rows = decoded.rows(part);
      for (decode::ColumnPath& path : infer(shape.of(part), rows.homeless, rows.options())) {
        grown.emplace(part, std::move(path));
        has_grown = true;
      }
      has_grown |= take_remainders(shape.of(part), part, rows.wanted_remainders);
    }
    if (has_grown) continue;
    if (!decoded.needs_fitting()) break;
    return fail(ErrorKind::unsupported,
                "no column can be made for a value of the next records; declare its type under 'columns'");
  }
  for (const auto& [part, path] : grown) ++shape.of(part).notes[path].growths;
  return shape;
}

bool Shaper::knows_a_schema() const {
  return std::ranges::any_of(both_parts, [&](Part part) { return !types_in(known(part)).empty(); });
}

Shape Shaper::with_known_schemas(Shape shape) const {
  for (const Part part : both_parts) {
    Columns& columns = shape.of(part);
    Rules rules(options_, part);
    rules.decoding.columns_max = INT32_MAX;
    for (const WriterType* type : types_in(known(part))) {
      if (!type->find_in(columns.history)) columns = unite(columns, *type, rules).value_or(columns);
    }
  }
  return shape;
}

bool Shaper::take_remainders(Columns& columns, Part part,
                             const std::set<const decode::SourceField*>& wanted) const {
  if (wanted.empty()) return false;
  const Columns before = columns;
  for (const auto& [key, schema] : known(part)) {
    for (const auto& [index, type] : schema.types) {
      if (contains_any(type->source, wanted))
        columns = unite(columns, *type, Rules(options_, part), wanted).value_or(columns);
    }
  }
  return columns != before;
}

std::shared_ptr<const Decoder> Shaper::decoder(const Shape& shape) const {
  return std::make_shared<Decoder>(shape, options_, values_.known(), keys_.known());
}

uint64_t Shaper::revise() {
  values_.doubt();
  keys_.doubt();
  return values_.revision() + keys_.revision();
}

}  // namespace calve::shape
