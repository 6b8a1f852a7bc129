#include "files/csv_grid.h"

#include <algorithm>

#include "base/encoding.h"
#include "files/csv_dialect.h"
#include "files/encoding_detection.h"
#include "files/text_decoding.h"

namespace calve::files {
namespace {

std::string_view without_padding(const std::string& bytes) {
  return std::string_view(bytes).substr(0, bytes.size() - csv_padding.size());
}

// Excel's own way to state the separator, in a first line such as "sep=;".
std::optional<char> separator_line(std::string_view text) {
  constexpr size_t size = 5;
  const bool is_stated = (text.starts_with("sep=") || text.starts_with("SEP=")) && text.size() > size &&
                         (text[size] == '\r' || text[size] == '\n') && text[4] > 0 &&
                         !std::string_view("\"\r\n").contains(text[4]);
  return is_stated ? std::optional(text[4]) : std::nullopt;
}

class CsvBlocks final : public BlockStream {
 public:
  CsvBlocks(std::unique_ptr<ByteStream> bytes, CsvDialect dialect, size_t block_bytes, const Options& options)
      : text_(std::move(bytes), options, TextStream::CodePages::detected),
        dialect_(dialect),
        block_bytes_(block_bytes),
        options_(options) {}

  Result<std::optional<Block>> next() override {
    while (has_more_) {
      Block block{.first_place = line_};
      const size_t wanted = std::max(block_bytes_, rest_.size());
      block.bytes.reserve(rest_.size() + wanted + csv_padding.size());
      block.bytes += rest_;
      has_more_ = CALVE_TRY(text_.append_to(block.bytes, wanted));
      // Old Windows programs end a file with Ctrl-Z.
      if (!has_more_ && block.bytes.ends_with('\x1A')) block.bytes.pop_back();
      if (line_ == 1 && separator_line(block.bytes)) block.bytes.erase(0, block.bytes.find_first_of("\r\n"));
      block.bytes += csv_padding;
      block.progress = text_.progress();
      if (!has_more_) return block;

      const WholeRows whole = find_whole_rows(without_padding(block.bytes), dialect_);
      rest_ = without_padding(block.bytes).substr(whole.bytes);
      line_ += whole.lines;
      if (whole.bytes == 0 && rest_.size() > options_.record_bytes_max + 1)
        return row_too_large(line_, options_);
      if (whole.bytes == 0) continue;
      block.bytes.replace(whole.bytes, std::string::npos, csv_padding);
      return block;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (!options_.encoding.empty() || text_.encoding().empty() || text_.encoding() == "utf-8") return {};
    if (text_.encoding().starts_with("utf-")) return {"read as " + text_.encoding()};
    return {fmt::format("read as {}; if letters come out wrong, give {}", text_.encoding(),
                        options_.spell("encoding", "NAME"))};
  }

 private:
  TextStream text_;
  CsvDialect dialect_;
  size_t block_bytes_;
  const Options& options_;
  std::string rest_;
  int64_t line_ = 1;
  bool has_more_ = true;
};

class CsvGrid final : public Grid {
 public:
  CsvGrid(InputFile file, CsvDialect dialect)
      : Grid({file.input.name, file.bytes, dialect.separator}), file_(std::move(file)), dialect_(dialect) {}

  [[nodiscard]] Result<std::unique_ptr<BlockStream>> open(size_t block_bytes) const override {
    return std::make_unique<CsvBlocks>(CALVE_TRY(file_.open_stream()), dialect_, block_bytes, *file_.options);
  }

  Result<> read_rows(const Block& block, const RowVisitor& visit) const override {
    const Options& options = *file_.options;
    const std::string_view text = without_padding(block.bytes);
    if (is_utf8(text)) return parse_csv(text, block.first_place, dialect_, options, visit);
    return parse_csv(text, block.first_place, dialect_, options, [&](const Row& row) -> Result<> {
      const auto bad = std::ranges::find_if_not(row.cells, is_utf8, &Cell::text);
      if (bad == row.cells.end()) return visit(row);
      return fail(ErrorKind::invalid,
                  "line {}: {} is not in the encoding of the rest of the file; correct it, or give {}",
                  row.place, in_quotes(bad->text), options.spell("encoding", "NAME"));
    });
  }

 private:
  InputFile file_;
  CsvDialect dialect_;
};

// Judged before decoding, which makes letters of any bytes.
Result<> refuse_binary(const InputFile& file) {
  std::string start;
  CALVE_TRY(CALVE_TRY(file.open_stream())->append_to(start, 4_KiB));
  if (!file.options->encoding.empty() || !marked_encoding(start).empty() || !unmarked_utf16(start).empty())
    return {};
  const auto controls = std::ranges::count_if(start, [&](unsigned char byte) {
    return byte < ' ' && !std::string_view("\t\r\n").contains(static_cast<char>(byte)) &&
           file.options->separator != byte;
  });
  if (controls < 4 || controls * 16 < std::ssize(start)) return {};
  return fail(ErrorKind::invalid, "it is not CSV, JSON, a workbook, Parquet, ORC or Avro, or it is damaged");
}

}  // namespace

Result<std::unique_ptr<Grid>> open_csv(InputFile file) {
  const Options& options = *file.options;
  CALVE_TRY(refuse_binary(file));
  std::string start;
  TextStream text(CALVE_TRY(file.open_stream()), options, TextStream::CodePages::detected);
  const bool has_more = CALVE_TRY(text.append_to(start, 256_KiB));
  start += csv_padding;

  std::string_view sample = without_padding(start);
  std::optional<char> stated = separator_line(sample);
  if (stated) sample.remove_prefix(sample.find_first_of("\r\n"));
  if (file.format == Format::tsv && (options.format || sample.contains('\t'))) stated = '\t';
  if (options.separator) stated = options.separator;
  const CsvDialect dialect = detect_dialect(sample, !has_more, stated, options);
  return std::make_unique<CsvGrid>(std::move(file), dialect);
}

}  // namespace calve::files
