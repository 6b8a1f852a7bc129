#include "ingest/fitter.h"

#include "base/ranges.h"
#include "decode/source_field.h"
#include "ingest/erased.h"
#include "ingest/source_columns.h"
#include "ingest/table_setup.h"
#include "refine/lookups.h"
#include "table/committer.h"
#include "table/conform.h"

namespace calve::ingest {
namespace {

Result<shape::Shape> with_room_for(shape::Shape shape, std::span<const iceberg::Field> needed) {
  for (const iceberg::Field& field : needed) {
    if (field.name == shape::key_column) {
      shape.key.fields = CALVE_TRY(table::widen(std::move(shape.key.fields), field.type.fields));
    } else if (shape::is_added_column(field)) {
      shape.wanted_columns.insert(field.name);
    } else {
      shape.value.fields = CALVE_TRY(table::widen(std::move(shape.value.fields), {&field, 1}));
    }
  }
  return shape;
}

// The columns for nanoseconds that these records are the first to need, of times that identify or order rows.
Result<std::vector<iceberg::Field>> new_key_nanos(const iceberg::TableMetadata& table,
                                                  const TableOptions& options, shape::Shaper& shaper,
                                                  std::span<const shape::Record> records) {
  std::vector<std::string> names = options.keying.key;
  add_all(names, options.keying.order_by);
  std::erase_if(names,
                [&](const std::string& name) { return name.contains('.') || !table.schema().resolve(name); });
  std::vector<iceberg::Field> nanos;
  if (names.empty()) return nanos;
  const shape::Shape known = CALVE_TRY(source_shape(table, options));
  const iceberg::Schema before{.fields = known.value.fields};
  const iceberg::Schema after{.fields = CALVE_TRY(shaper.fit(known, records)).value.fields};
  for (std::string& name : names) {
    const std::optional<std::string> spelling = after.resolve(name.append(decode::remainder_suffix));
    if (spelling && !before.resolve(name)) nanos.push_back(*after.find(*spelling));
  }
  return table::without_ids(nanos);
}

}  // namespace

Fitter::Fitter(const TableOptions& options, Services services, upsert::Purpose purpose)
    : options_(options),
      services_(services),
      purpose_(purpose),
      shaper_(options.shaping, services.registry, services.clock),
      lookups_(std::make_unique<refine::Lookups>(options.refining, options.freshness / 2)) {}

Fitter::~Fitter() = default;

Result<std::shared_ptr<const RowLayout>> Fitter::layout_for(const catalog::Table& table) {
  sql::Copies copies = CALVE_TRY(lookups_->current(services_.catalog, services_.clock));
  CALVE_TRY(follow_erasures(table));
  return layout_ = CALVE_TRY(
             RowLayout::of(table, options_, shaper_, {layout_, purpose_, std::move(copies), erased_}));
}

Result<> Fitter::follow_erasures(const catalog::Table& table) {
  const int64_t migration = table::last_migration(*table.metadata);
  if (erased_as_of_ == migration || options_.topics.empty()) return {};
  Erased erased =
      CALVE_TRY(Erased::load(services_.control, CALVE_TRY(table::read_progress(*table.metadata)).sources));
  erased_ = erased.is_empty() ? nullptr : std::make_shared<const Erased>(std::move(erased));
  erased_as_of_ = migration;
  return {};
}

Result<catalog::Table> Fitter::fit(catalog::Table table, const RecordChunk& chunk, size_t begin) {
  std::vector<shape::Record> records = chunk.to_decode(begin);
  CALVE_TRY(shaper_.learn(records));
  MaskedChunk masked;
  if (options_.shaping.mask) {
    // As the layout masks them, or it would ask for the same again.
    const shape::Shape known = CALVE_TRY(shape_of_records(*table.metadata, options_));
    masked = ChunkMasker(options_, shaper_, {&known, 1}).mask(chunk, begin);
    records = masked.to_decode(begin);
  }
  if (!options_.refining.transform) {
    return set_up(services_.catalog, std::move(table), options_,
                  [&](shape::Shape shape) { return shaper_.fit(std::move(shape), records); });
  }
  // Before the records' columns have them, so that the transform never takes them for ones that it has
  // dropped.
  if (const auto nanos = CALVE_TRY(new_key_nanos(*table.metadata, options_, shaper_, records));
      !nanos.empty()) {
    table = CALVE_TRY(set_up(services_.catalog, std::move(table), options_,
                             [&](shape::Shape shape) { return with_room_for(std::move(shape), nanos); }));
  }
  table = CALVE_TRY(settle(services_.catalog, std::move(table), options_,
                           [&](const auto& metadata) -> Result<iceberg::TableChange> {
                             const shape::Shape shape =
                                 CALVE_TRY(shaper_.fit(CALVE_TRY(source_shape(metadata, options_)), records));
                             CALVE_TRY(check_keys_stay_bytes(metadata, options_, shape));
                             return plan_source_shape(metadata, options_, shape);
                           }));
  return fit_transformed(std::move(table), chunk, begin);
}

Result<catalog::Table> Fitter::fit_transformed(catalog::Table table, const RecordChunk& chunk, size_t begin) {
  const DecodedRows decoded = CALVE_TRY(layout_for(table))->decode(chunk, begin, services_.clock.now());
  if (decoded.needed_columns.empty()) return table;
  // After a lost race the records may have other types, so the caller must decode them again.
  std::span<const iceberg::Field> needed = decoded.needed_columns;
  return set_up(services_.catalog, std::move(table), options_, [&](shape::Shape shape) {
    return with_room_for(std::move(shape), std::exchange(needed, {}));
  });
}

Result<std::vector<Fitter::Part>> Fitter::decode(catalog::Table& table, const RecordChunk& chunk) {
  std::vector<Part> parts;
  for (size_t begin = 0; begin < chunk.size();) {
    const auto layout = CALVE_TRY(layout_for(table));
    DecodedRows decoded = layout->decode(chunk, begin, services_.clock.now());
    if (decoded.failure) return std::unexpected(*decoded.failure);
    if (decoded.needs_fitting) {
      table = CALVE_TRY(fit(table, chunk, begin));
    } else {
      begin = decoded.end;
      parts.push_back({layout->target(), std::move(decoded)});
    }
  }
  return parts;
}

Result<MaskedChunk> Fitter::mask(const RecordChunk& chunk,
                                 const std::function<Result<Shapes>()>& load_shapes) {
  Shapes shapes;
  const auto all = std::make_shared<RecordChunk>();
  MaskedChunk masked{all};
  std::vector<kafka::Header> headers;
  while (all->size() < chunk.size()) {
    CALVE_TRY(shaper_.learn(chunk.to_decode(all->size())));
    if (shapes.empty() && shaper_.knows_a_schema()) shapes = CALVE_TRY(load_shapes());
    // These may be the first records of the version that renames a field.
    for (shape::Shape& shape : shapes) shape = shaper_.with_known_schemas(std::move(shape));
    const MaskedChunk part = ChunkMasker(options_, shaper_, shapes).mask(chunk, all->size());
    if (part.failure) return std::unexpected(*part.failure);
    add_all(masked.withheld, part.withheld);
    for (size_t index = all->size(); index < part.records->size(); ++index) {
      const kafka::Record record = part.records->record(index, headers);
      all->append(chunk.partition_of(index), {&record, 1}, {});
    }
  }
  all->finish();
  return masked;
}

}  // namespace calve::ingest
