#include "files/columnar_source.h"

#include <algorithm>

#include <arrow/api.h>
#include <arrow/util/byte_size.h>

#include "files/arrow_records.h"
#include "files/batch_reader.h"
#include "files/grid.h"

namespace calve::files {
namespace {

using arrow::TimeUnit;

// An open file, read in batches of about a piece.
class Batches {
 public:
  static Result<Batches> open(const InputFile& input, TimeUnit::type int96_unit) {
    Batches batches;
    const auto& file = batches.file_ = std::make_shared<ArrowFile>(CALVE_TRY(input.input.open()));
    batches.reader_ = CALVE_TRY(file->guard([&] {
      return input.format == Format::orc ? open_orc(file) : open_parquet(file, int96_unit, *input.options);
    }));
    return batches;
  }

  [[nodiscard]] BatchReader& reader() const { return *reader_; }
  [[nodiscard]] int64_t rows_read() const { return rows_read_; }

  // A footer does not show how far dictionaries expand, so each batch is sized by the one before it.
  Result<std::shared_ptr<arrow::RecordBatch>> next() {
    constexpr int64_t rows_max = 8192;
    auto batch = CALVE_TRY(in_context(fmt::format("from row {} on", rows_read_ + 1),
                                      file_->guard([&] { return reader_->next(rows_wanted_); })));
    if (batch == nullptr) return batch;
    rows_read_ += batch->num_rows();
    const int64_t row_bytes = arrow::util::TotalBufferSize(*batch) / std::max<int64_t>(batch->num_rows(), 1);
    rows_wanted_ = std::clamp<int64_t>(int64_t{piece_bytes} / (row_bytes + 1), 1, rows_max);
    return batch;
  }

 private:
  std::shared_ptr<ArrowFile> file_;
  std::unique_ptr<BatchReader> reader_;
  int64_t rows_wanted_ = 16;
  int64_t rows_read_ = 0;
};

bool is_time_in(TimeUnit::type unit, const arrow::DataType& type) {
  if (type.id() == arrow::Type::TIME64) return static_cast<const arrow::Time64Type&>(type).unit() == unit;
  return type.id() == arrow::Type::TIMESTAMP && static_cast<const arrow::TimestampType&>(type).unit() == unit;
}

// These two look at any depth.
bool has_nano_type(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DICTIONARY)
    return has_nano_type(*static_cast<const arrow::DictionaryType&>(type).value_type());
  if (type.id() == arrow::Type::EXTENSION)
    return has_nano_type(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  return is_time_in(TimeUnit::NANO, type) ||
         std::ranges::any_of(type.fields(), [](const auto& field) { return has_nano_type(*field->type()); });
}

bool has_time(const arrow::ArrayData& data, TimeUnit::type unit, bool (*is_sought)(int64_t)) {
  const bool is_extension = data.type->id() == arrow::Type::EXTENSION;
  if (is_time_in(unit, is_extension ? *static_cast<const arrow::ExtensionType&>(*data.type).storage_type()
                                    : *data.type)) {
    for (int64_t i = 0; i < data.length; ++i) {
      if (data.IsValid(i) && is_sought(data.GetValues<int64_t>(1)[i])) return true;
    }
  }
  const auto is_in = [&](const auto& inner) { return inner != nullptr && has_time(*inner, unit, is_sought); };
  return is_in(data.dictionary) || std::ranges::any_of(data.child_data, is_in);
}

Result<bool> column_has_time(const InputFile& file, int column, TimeUnit::type unit,
                             bool (*is_sought)(int64_t)) {
  Batches batches = CALVE_TRY(Batches::open(file, unit));
  batches.reader().select(column);
  while (const auto batch = CALVE_TRY(batches.next())) {
    if (has_time(*batch->column_data(0), unit, is_sought)) return true;
  }
  return false;
}

class ColumnarSource final : public Source {
 public:
  explicit ColumnarSource(InputFile file)
      : file_(std::move(file)), description_{file_.input.name, "row", file_.bytes} {}

  Result<> survey() {
    auto schema = CALVE_TRY(schema_with(TimeUnit::NANO));
    if (std::cmp_greater(schema->num_fields(), file_.options->columns_max)) {
      return fail(ErrorKind::invalid, "it has more than the limit of {}",
                  format_count(static_cast<int64_t>(file_.options->columns_max), "column"));
    }
    if (file_.format == Format::parquet) CALVE_TRY(choose_int96_unit(*schema));
    if (int96_unit_ != TimeUnit::NANO) schema = CALVE_TRY(schema_with(int96_unit_));
    for (int column = 0; column < schema->num_fields(); ++column) {
      if (!has_nano_type(*schema->field(column)->type())) continue;
      if (CALVE_TRY(column_has_time(file_, column, TimeUnit::NANO,
                                    [](int64_t nanos) { return nanos % 1000 != 0; }))) {
        records_.columns_with_nanos.insert(column);
      }
    }
    description_.avro_schema = CALVE_TRY(records_.avro_schema(schema));
    return {};
  }

  [[nodiscard]] const Description& description() const override { return description_; }

  [[nodiscard]] Result<std::unique_ptr<Cursor>> read() const override {
    Batches batches = CALVE_TRY(in_context(description_.name, Batches::open(file_, int96_unit_)));
    if (records_.avro_schema(batches.reader().schema()).value_or("") != description_.avro_schema) {
      return fail(ErrorKind::invalid, "{}: the file changed while it was being read", description_.name);
    }
    return std::make_unique<ColumnarCursor>(*this, std::move(batches));
  }

 private:
  class ColumnarCursor final : public Cursor {
   public:
    ColumnarCursor(const ColumnarSource& source, Batches batches)
        : source_(source), batches_(std::move(batches)) {}

    Result<std::optional<Piece>> next() override {
      const int64_t first_place = batches_.rows_read() + 1;
      const auto batch = CALVE_TRY(in_context(source_.description_.name, batches_.next()));
      if (batch == nullptr) return std::nullopt;
      const int64_t rows = std::max(batches_.reader().rows(), batches_.rows_read());
      return Piece{[&source = source_, batch, first_place] {
                     return in_context(source.description_.name,
                                       source.records_.encode(*batch, first_place, *source.file_.options));
                   },
                   static_cast<double>(batches_.rows_read()) / static_cast<double>(rows)};
    }

   private:
    const ColumnarSource& source_;
    Batches batches_;
  };

  [[nodiscard]] Result<std::shared_ptr<arrow::Schema>> schema_with(TimeUnit::type int96_unit) const {
    return CALVE_TRY(Batches::open(file_, int96_unit)).reader().schema();
  }

  // Warehouses often end a period in the year 9999, which would wrap around in nanoseconds.
  Result<> choose_int96_unit(const arrow::Schema& in_nanos) {
    const auto in_micros = CALVE_TRY(schema_with(TimeUnit::MICRO));
    const auto is_far = [](int64_t micros) {
      return micros <= INT64_MIN / 1000 || micros >= INT64_MAX / 1000;
    };
    for (int column = 0; column < std::min(in_nanos.num_fields(), in_micros->num_fields()); ++column) {
      const auto& field = in_nanos.field(column);
      if (field->Equals(in_micros->field(column)) ||
          !CALVE_TRY(column_has_time(file_, column, TimeUnit::MICRO, is_far)))
        continue;
      int96_unit_ = TimeUnit::MICRO;
      description_.notes.push_back(fmt::format(
          "column {} goes beyond the years 1678 to 2261, so INT96 timestamps are read to the microsecond",
          in_quotes(field->name())));
      break;
    }
    return {};
  }

  InputFile file_;
  Description description_;
  TimeUnit::type int96_unit_ = TimeUnit::NANO;
  ArrowRecords records_;
};

}  // namespace

Result<std::unique_ptr<Source>> columnar_source(InputFile file) {
  auto source = std::make_unique<ColumnarSource>(std::move(file));
  CALVE_TRY(source->survey());
  return source;
}

}  // namespace calve::files
