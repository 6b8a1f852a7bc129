#include "files/table_source.h"

#include <bit>
#include <cstring>

#include "base/encoding.h"
#include "files/avro_types.h"
#include "iceberg/calendar.h"

namespace calve::files {
namespace {

nlohmann::json avro_type_of(const Column& column) {
  using enum iceberg::TypeId;
  switch (column.type.id) {
    case boolean: return "boolean";
    case int32: return "int";
    case int64: return "long";
    case float32: return "float";
    case float64: return "double";
    case decimal: return decimal_type(column.type.precision, column.type.scale);
    case date: return logical_type("int", "date");
    case time: return logical_type("long", "time-micros");
    case timestamp: return logical_type("long", "local-timestamp-micros");
    case timestamptz: return logical_type("long", "timestamp-micros");
    case string: return "string";
    case uuid: return logical_type("string", "uuid");
    case binary: return "bytes";
    case fixed:
      return {
          {"type", "fixed"}, {"name", fmt::format("fixed{}", column.position)}, {"size", column.type.length}};
    // No text fits a nested type, so the column is empty.
    default: return "null";
  }
}

// Writes Avro through a bare pointer: this runs for every cell, where avro::Encoder checks for room at every
// byte.
class RowEncoder {
 public:
  RowEncoder(const std::vector<Column>& columns, const Options& options)
      : columns_(columns), options_(options) {}

  // Nothing if a cell is not what the survey found. It lasts until the next call.
  std::optional<std::string_view> encode(const Row& row) {
    size_t room = columns_.size() * cell_overhead_max;
    for (const Cell& cell : row.cells) room += cell.text.size();
    if (room > buffer_.size()) buffer_.resize(2 * room);
    out_ = buffer_.data();
    for (const Column& column : columns_) {
      if (column.type.is_nested()) continue;
      if (!put_cell(column, column.position < row.cells.size() ? row.cells[column.position] : Cell{}))
        return std::nullopt;
    }
    return std::string_view(buffer_.data(), out_);
  }

 private:
  static constexpr size_t cell_overhead_max = 2 + sizeof(Wide);

  bool put_cell(const Column& column, const Cell& cell) {
    using enum iceberg::TypeId;
    const std::string_view value = cell.trimmed();
    // Text keeps its blanks.
    const bool is_blank_text = column.type.id == string && value.empty() && !cell.text.empty();
    const bool is_null = !is_blank_text && is_null_text(value, options_);
    *out_++ = is_null ? null_branch : value_branch;
    if (is_null) return true;
    const char mark = cell.kind == Cell::Kind::text && column.reading == Reading::decimal_comma ? ',' : '.';
    switch (column.type.id) {
      case string: return put_bytes(cell.text);
      case uuid: return put_bytes(value);
      case int32:
      case int64:
        if (const auto plain = parse_plain_whole(value)) return put_long(*plain);
        [[fallthrough]];
      case float32:
      case float64:
      case decimal: {
        const auto numeral = parse_numeral(value, mark);
        return numeral && put_number(column.type, *numeral);
      }
      case boolean: {
        const auto truth = parse_boolean(value, /*is_expected=*/true);
        return truth && put_raw(*truth);
      }
      case binary:
      case fixed: {
        const auto bytes = from_base64(value);
        return bytes && (column.type.id == binary ? put_bytes(*bytes) : put_fixed(*bytes));
      }
      default: {
        const auto moment = parse_moment(value);
        return moment && put_moment(column, *moment);
      }
    }
  }

  bool put_number(const iceberg::Type& type, const Numeral& numeral) {
    if (type.id == iceberg::TypeId::float64) return put_raw(numeral.to_double());
    if (type.id == iceberg::TypeId::float32) return put_raw(numeral.to_float());
    if (type.id == iceberg::TypeId::decimal) {
      const auto unscaled = numeral.scaled(type.precision, type.scale);
      return unscaled && put_long(sizeof(Wide)) && put_raw(std::byteswap(*unscaled));
    }
    const auto whole = numeral.to_long();
    return whole && put_long(*whole);
  }

  bool put_moment(const Column& column, const Moment& moment) {
    if (column.type.id == iceberg::TypeId::time) return put_long(moment.micros);
    if (column.reading > Reading::ymd) return false;
    const std::optional<int32_t>& days = moment.days[std::to_underlying(column.reading)];
    if (!days) return false;
    if (column.type.id == iceberg::TypeId::date) return put_long(*days);
    const int64_t offset = column.type.id == iceberg::TypeId::timestamp
                               ? 0
                               : moment.utc_offset_micros.value_or(options_.utc_offset_micros.value_or(0));
    return put_long(*days * iceberg::micros_per_day + moment.micros - offset);
  }

  // These cannot fail, and return true only to be chained.
  bool put_long(int64_t value) {
    uint64_t zigzag = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
    char* out = out_;
    for (; zigzag >= 0x80; zigzag >>= 7) *out++ = static_cast<char>(zigzag | 0x80);
    *out++ = static_cast<char>(zigzag);
    out_ = out;
    return true;
  }
  bool put_fixed(std::string_view bytes) {
    out_ = std::ranges::copy(bytes, out_).out;
    return true;
  }
  bool put_bytes(std::string_view bytes) { return put_long(std::ssize(bytes)) && put_fixed(bytes); }
  bool put_raw(auto value) { return put_fixed({reinterpret_cast<const char*>(&value), sizeof value}); }

  const std::vector<Column>& columns_;
  const Options& options_;
  std::string buffer_;
  char* out_ = nullptr;
};

class TableSource final : public Source {
 public:
  explicit TableSource(ScannedTable scanned)
      : table_(std::move(scanned.table)), columns_(std::move(scanned.columns)) {
    nlohmann::json::array_t fields;
    for (const Column& column : columns_) fields.push_back(nullable_field(column.name, avro_type_of(column)));
    const Grid::Traits& traits = table_.grid->traits();
    description_ = {traits.name,           std::string(traits.place_word()),
                    traits.bytes,          record_type("row", fields).dump(),
                    scanned.findings.rows, std::move(scanned.findings.notes)};
  }

  [[nodiscard]] const Description& description() const override { return description_; }

  [[nodiscard]] Result<std::unique_ptr<Cursor>> read() const override {
    return std::make_unique<TableCursor>(
        *this, CALVE_TRY(in_context(description_.name, table_.open(columns_.size()))));
  }

 private:
  class TableCursor final : public Cursor {
   public:
    TableCursor(const TableSource& source, std::unique_ptr<BlockStream> blocks)
        : source_(source), blocks_(std::move(blocks)) {}

    Result<std::optional<Piece>> next() override {
      auto block = CALVE_TRY(in_context(source_.description_.name, blocks_->next()));
      if (!block) return std::nullopt;
      const double progress = block->progress;
      return Piece{[&source = source_, rows = *std::move(block)] {
                     return in_context(source.description_.name, source.encode(rows));
                   },
                   progress};
    }

   private:
    const TableSource& source_;
    std::unique_ptr<BlockStream> blocks_;
  };

  [[nodiscard]] Result<Records> encode(const Block& block) const {
    Records records;
    records.values.open().reserve(block.bytes.size());
    RowEncoder encoder(columns_, *table_.options);
    CALVE_TRY(table_.read_rows(block, [&](const Row& row) -> Result<> {
      const auto record = encoder.encode(row);
      if (!record) {
        return fail(ErrorKind::invalid, "{} {}: the file changed while it was being read",
                    description_.place_word, row.place);
      }
      records.values.open() += *record;
      records.values.close();
      records.places.push_back(row.place);
      return {};
    }));
    return records;
  }

  Table table_;
  std::vector<Column> columns_;
  Description description_;
};

}  // namespace

std::unique_ptr<Source> table_source(ScannedTable scanned) {
  return std::make_unique<TableSource>(std::move(scanned));
}

}  // namespace calve::files
