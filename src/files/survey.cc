#include <algorithm>

#include "base/text.h"
#include "files/avro_source.h"
#include "files/columnar_source.h"
#include "files/csv_grid.h"
#include "files/json_source.h"
#include "files/sheet_choice.h"
#include "files/source.h"
#include "files/table_source.h"

namespace calve::files {
namespace {

// Stands for a file with nothing in it, among others that have something.
class EmptySource final : public Source {
 public:
  explicit EmptySource(const std::string& name)
      : description_{name, "line", 0, std::nullopt, 0, {"it is empty"}} {}

  [[nodiscard]] const Description& description() const override { return description_; }
  [[nodiscard]] Result<std::unique_ptr<Cursor>> read() const override {
    return std::make_unique<EmptyCursor>();
  }

 private:
  class EmptyCursor final : public Cursor {
    Result<std::optional<Piece>> next() override { return std::nullopt; }
  };

  Description description_;
};

Result<std::vector<Table>> csv_tables(const InputFile& file) {
  auto grid = CALVE_TRY(open_csv(file));
  const Sample sample = CALVE_TRY(Sample::take(*grid, *file.options));
  std::vector<Table> tables;
  if (sample.lines.empty()) return tables;
  Header header = CALVE_TRY(Header::find(sample, grid->traits(), *file.options));
  tables.emplace_back(file.options, std::move(grid), std::move(header));
  return tables;
}

class Surveyor {
 public:
  explicit Surveyor(const Options& options)
      : options_(std::make_shared<const Options>(options)),
        strings_(std::make_shared<SharedStringsCache>(options.memory_bytes / 4)) {}

  Result<> add(const Input& input, const std::function<void(double)>& on_progress) {
    const InputFile file = CALVE_TRY(in_context(input.name, InputFile::identify(input, options_)));
    switch (file.format) {
      case Format::json:
      case Format::jsonl: sources_.push_back(json_source(file)); return {};
      case Format::xlsx:
      case Format::xls: {
        const auto open = file.format == Format::xlsx ? open_xlsx : open_xls;
        auto sheets = CALVE_TRY(in_context(input.name, open(file, strings_)));
        return add_tables(input, CALVE_TRY(choose_sheets(file, std::move(sheets))), on_progress);
      }
      case Format::parquet:
      case Format::orc:
        sources_.push_back(CALVE_TRY(in_context(input.name, columnar_source(file))));
        return {};
      case Format::avro: sources_.push_back(CALVE_TRY(in_context(input.name, avro_source(file)))); return {};
      default: return add_tables(input, CALVE_TRY(in_context(input.name, csv_tables(file))), on_progress);
    }
  }

  Result<std::vector<std::unique_ptr<Source>>> finish() && {
    if (empty_inputs_ > 0 && empty_inputs_ == sources_.size()) {
      const bool has_header_row = options_->header_row > 1;
      return fail(ErrorKind::invalid, "{}: it is empty{}", sources_[0]->description().name,
                  has_header_row ? fmt::format(" from row {} on", *options_->header_row) : "");
    }
    CALVE_TRY(check_text_columns());
    CALVE_TRY(choose_types(tables_));
    auto table = tables_.begin();
    for (auto& source : sources_) {
      if (source == nullptr) source = table_source(std::move(*table++));
    }
    return std::move(sources_);
  }

 private:
  Result<> add_tables(const Input& input, std::vector<Table> tables,
                      const std::function<void(double)>& on_progress) {
    if (tables.empty()) {
      sources_.push_back(std::make_unique<EmptySource>(input.name));
      ++empty_inputs_;
    }
    for (size_t i = 0; i < tables.size(); ++i) {
      const auto report = [&](double share) {
        on_progress((static_cast<double>(i) + share) / static_cast<double>(tables.size()));
      };
      Findings findings = CALVE_TRY(in_context(tables[i].grid->traits().name, scan(tables[i], report)));
      tables_.emplace_back(std::move(tables[i]), std::move(findings));
      sources_.emplace_back();
    }
    return {};
  }

  // A misspelled name would leave its column's values to be changed.
  [[nodiscard]] Result<> check_text_columns() const {
    if (options_->text_columns.empty() || tables_.empty()) return {};
    std::set<std::string> names;
    for (const ScannedTable& scanned : tables_) {
      for (size_t i = 0; i < scanned.findings.columns.size(); ++i)
        names.insert(column_name(scanned.table.header.name(i)));
    }
    for (const std::string& given : options_->text_columns) {
      if (given == "*" || names.contains(column_name(given))) continue;
      return fail(ErrorKind::invalid, "{}: there is no such column; did you mean {}?",
                  options_->spell("text", given),
                  in_quotes(nearest(given, std::vector(names.begin(), names.end()))));
    }
    return {};
  }

  std::shared_ptr<const Options> options_;
  std::shared_ptr<SharedStringsCache> strings_;
  std::vector<std::unique_ptr<Source>>
      sources_;  // With a null for each of the tables, until they have types.
  std::vector<ScannedTable> tables_;
  size_t empty_inputs_ = 0;
};

}  // namespace

Result<std::vector<std::unique_ptr<Source>>> survey(const std::vector<Input>& inputs, const Options& options,
                                                    const std::function<void(double)>& on_progress) {
  Surveyor surveyor(options);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto report = [&](double share) {
      if (on_progress) on_progress((static_cast<double>(i) + share) / static_cast<double>(inputs.size()));
    };
    CALVE_TRY(surveyor.add(inputs[i], report));
    report(1);
  }
  return std::move(surveyor).finish();
}

}  // namespace calve::files
