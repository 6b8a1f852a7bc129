#include "shape/writer_type.h"

#include "base/encoding.h"
#include "base/text.h"
#include "shape/stored_notes.h"

namespace calve::shape {
namespace {

constexpr size_t type_name_bytes_max = 300;

// Nothing if the type is no envelope.
std::optional<decode::SourceField> describe_row(const decode::WriterSchema& schema, size_t type,
                                                decode::Options options) {
  constexpr size_t envelope_columns_max = 100;
  options.columns_max = 2 * options.columns_max + envelope_columns_max;  // It has the row twice.
  decode::SourceField envelope = schema.describe(type, options);
  const auto after = std::ranges::find(envelope.children, "after", &decode::SourceField::name);
  if (after == envelope.children.end() || after->as.type != iceberg::TypeId::structure || after->is_union)
    return std::nullopt;
  return decode::SourceField{.children = std::move(after->children)};
}

}  // namespace

WriterType::WriterType(Provenance from, size_t type_index, const decode::Options& options)
    : provenance(std::move(from)),
      index(type_index),
      name(printable(excerpt(provenance.schema->type_name(index), type_name_bytes_max))),
      lineage(printable(excerpt(provenance.subject, type_name_bytes_max))) {
  auto row = options.has_change_events ? describe_row(*provenance.schema, index, options) : std::nullopt;
  is_of_events = row.has_value();
  source = row ? *std::move(row) : provenance.schema->describe(index, options);
  is_wrapped = source.as.type != iceberg::TypeId::structure;
  if (options.has_keyed_changes || options.has_change_events) join_variable_decimals(source);
  if (lineage.empty() || provenance.schema->has_several_types())
    lineage += (lineage.empty() ? "" : " ") + name;
  if (is_wrapped) {
    decode::SourceField value = std::exchange(source, {});
    value.name = "value";
    source.add(std::move(value));
    source.close();
  }
  outline = outline_of(source);
  fingerprint = stable_hash(outline);
}

std::optional<uint32_t> WriterType::find_in(const History& history) const {
  for (uint32_t place = 0; place < history.versions.size(); ++place) {
    const Version& version = history.versions[place];
    if (version.fingerprint == fingerprint && version.id == provenance.id && version.name == name &&
        history.lineages[version.lineage].name == lineage) {
      return place;
    }
  }
  return std::nullopt;
}

std::string WriterType::describe() const {
  const std::string origin = provenance.subject.empty() || !provenance.rank
                                 ? lineage
                                 : fmt::format("version {} of {}", *provenance.rank, lineage);
  return fmt::format("schema {}{}", provenance.id, origin.empty() ? "" : " (" + origin + ")");
}

}  // namespace calve::shape
