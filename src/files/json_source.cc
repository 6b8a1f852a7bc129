#include "files/json_source.h"

#include "files/json_split.h"
#include "files/text_decoding.h"

namespace calve::files {
namespace {

class JsonCursor final : public Cursor {
 public:
  JsonCursor(const InputFile& file, std::unique_ptr<ByteStream> bytes)
      : file_(file),
        text_(std::move(bytes), *file.options, TextStream::CodePages::ruled_out),
        splitter_(*file.options) {}

  Result<std::optional<Piece>> next() override { return in_context(file_.input.name, next_piece()); }

 private:
  Result<std::optional<Piece>> next_piece() {
    std::vector<JsonRecord> found;
    while (has_more_) {
      auto text = std::make_unique<std::string>(std::move(rest_));
      has_more_ = CALVE_TRY(text_.append_to(*text, piece_bytes));
      rest_ = text->substr(CALVE_TRY(splitter_.split(*text, !has_more_, found)));
      for (const JsonRecord& record : found) CALVE_TRY(check_size(record));
      CALVE_TRY(check_size({rest_, splitter_.line()}));
      if (found.empty()) continue;

      auto copy_records = [viewed = std::move(text), views = std::move(found)]() -> Result<Records> {
        Records records;
        records.values.open().reserve(viewed->size());
        for (const JsonRecord& record : views) {
          records.values.open() += record.text;
          records.values.close();
          records.places.push_back(record.line);
        }
        return records;
      };
      return Piece{std::move(copy_records), text_.progress()};
    }
    return std::nullopt;
  }

  [[nodiscard]] Result<> check_size(const JsonRecord& record) const {
    if (record.text.size() <= file_.options->record_bytes_max) return {};
    return fail(ErrorKind::invalid,
                "line {}: the record is larger than the limit of {}; if it wraps a list of records, load "
                "that array alone",
                record.line, format_bytes(file_.options->record_bytes_max));
  }

  const InputFile& file_;
  TextStream text_;
  JsonSplitter splitter_;
  std::string rest_;
  bool has_more_ = true;
};

class JsonSource final : public Source {
 public:
  explicit JsonSource(InputFile file)
      : file_(std::move(file)), description_{file_.input.name, "line", file_.bytes} {}

  [[nodiscard]] const Description& description() const override { return description_; }
  [[nodiscard]] Result<std::unique_ptr<Cursor>> read() const override {
    return std::make_unique<JsonCursor>(file_, CALVE_TRY(in_context(description_.name, file_.open_stream())));
  }

 private:
  InputFile file_;
  Description description_;
};

}  // namespace

std::unique_ptr<Source> json_source(InputFile file) { return std::make_unique<JsonSource>(std::move(file)); }

}  // namespace calve::files
