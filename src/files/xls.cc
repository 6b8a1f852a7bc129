// Excel 5 to 2003. FreeXL is not used, since it reads the results of formulas as empty and booleans as
// numbers.
#include <set>

#include "files/compound_file.h"
#include "files/xls_cells.h"

namespace calve::files {
namespace {

std::unexpected<Error> has_password() {
  return fail(ErrorKind::invalid, "it is protected by a password; save a copy without one");
}

struct XlsSheet {
  std::string name;
  bool is_hidden;
  int64_t position;
};

// What the sheets share.
struct XlsBook {
  InputFile file;
  NumberFormats formats;
  std::string code_page;  // Empty from Excel 97 on.
  std::optional<int64_t> strings_position;
  std::vector<XlsSheet> sheets;

  [[nodiscard]] Result<std::unique_ptr<BiffReader>> open_at(int64_t position) const {
    auto [name, stream] = CALVE_TRY(
        open_compound_stream(CALVE_TRY(file.input.open()), {"encryptedpackage", "workbook", "book"}));
    if (name == "encryptedpackage") return has_password();
    if (stream == nullptr) return fail(ErrorKind::invalid, "it is an Office document but not a workbook");
    auto records = std::make_unique<BiffReader>(std::move(stream), position);
    if (!code_page.empty()) records->use_code_page(code_page);
    return records;
  }

  Result<> load_strings(SharedStrings& into) const {
    if (!strings_position) return {};
    const auto in = CALVE_TRY(open_at(*strings_position));
    CALVE_TRY(in->next());
    in->skip(2 * sizeof(uint32_t));  // Two counts, which some writers get wrong.
    for (std::string text; in->has_more();) {
      in->read_text(in->read<uint16_t>(), text);
      CALVE_TRY(into.add(text));
    }
    return in->status();
  }

  Result<> read_globals() {
    constexpr uint16_t excel_5 = 0x500;
    constexpr uint16_t excel_97 = 0x600;
    const auto in = CALVE_TRY(open_at(0));
    const uint16_t version = CALVE_TRY(in->next()) == BiffId::beginning ? in->read<uint16_t>() : 0;
    if (version != excel_5 && version != excel_97) {
      return fail(ErrorKind::invalid,
                  "the workbook is damaged, or older than Excel 5; save it as XLSX or CSV");
    }
    if (version == excel_5) CALVE_TRY(use_code_page(*in, 1252));
    for (BiffId id = BiffId::beginning; id != BiffId::end;) {
      const int64_t position = in->position();
      id = CALVE_TRY(in->next());
      if (id == BiffId::shared_strings) strings_position = position;
      CALVE_TRY(read_global(id, *in));
    }
    return {};
  }

 private:
  Result<> use_code_page(BiffReader& in, uint16_t number) {
    // Excel has numbers of its own for these.
    code_page = number == 10000 || number == 32768                   ? "macintosh"
                : number == 32769 || number == 367 || number == 1200 ? "windows-1252"
                                                                     : fmt::format("windows-{}", number);
    if (!file.options->encoding.empty()) code_page = file.options->encoding;
    if (!is_known_encoding(code_page)) {
      return fail(ErrorKind::invalid, "its code page, {}, is unknown; give {}", number,
                  file.options->spell("encoding", "NAME"));
    }
    in.use_code_page(code_page);
    return {};
  }

  Result<> read_global(BiffId id, BiffReader& in) {
    std::string text;
    switch (id) {
      case BiffId::password: return has_password();
      case BiffId::code_page: return code_page.empty() ? Result<>{} : use_code_page(in, in.read<uint16_t>());
      case BiffId::date_system: formats.counts_from_1904 = in.read<uint16_t>() == 1; return {};
      case BiffId::style: in.skip(sizeof(uint16_t)); return formats.add_style(in.read<uint16_t>());
      case BiffId::format: {
        const auto format_id = in.read<uint16_t>();
        in.read_text(code_page.empty() ? in.read<uint16_t>() : in.read<uint8_t>(), text);
        return formats.define(format_id, text);
      }
      case BiffId::sheet: {
        const auto position = in.read<uint32_t>();
        const bool is_hidden = (in.read<uint8_t>() & 3) != 0;
        const bool has_cells = in.read<uint8_t>() == 0;
        in.read_text(in.read<uint8_t>(), text);
        if (has_cells) sheets.emplace_back(text, is_hidden, position);
        return check_sheet_count(sheets.size());
      }
      default: return {};
    }
  }
};

Result<std::unique_ptr<CellReader>> open_xls_sheet(const std::shared_ptr<const XlsBook>& book,
                                                   SharedStringsCache& cache, int64_t position,
                                                   int64_t bytes) {
  auto strings = CALVE_TRY(cache.get(book, [&](SharedStrings& into) { return book->load_strings(into); }));
  return xls_cells(CALVE_TRY(book->open_at(position)), bytes, {book, &book->formats}, std::move(strings));
}

}  // namespace

Result<std::vector<Sheet>> open_xls(const InputFile& file, const std::shared_ptr<SharedStringsCache>& cache) {
  const auto book = std::make_shared<XlsBook>(file);
  CALVE_TRY(book->read_globals());
  std::set<int64_t> positions;
  for (const XlsSheet& sheet : book->sheets) {
    if (sheet.position >= file.bytes || !positions.insert(sheet.position).second) {
      return fail(ErrorKind::invalid, "the workbook is damaged: it lacks the sheet {}",
                  in_quotes(sheet.name));
    }
  }
  positions.insert(file.bytes);
  std::vector<Sheet> sheets;
  for (const XlsSheet& sheet : book->sheets) {
    const int64_t position = sheet.position;
    const int64_t bytes = *positions.upper_bound(position) - position;
    sheets.emplace_back(sheet.name, sheet.is_hidden, bytes, [book, cache, position, bytes] {
      return open_xls_sheet(book, *cache, position, bytes);
    });
  }
  return sheets;
}

}  // namespace calve::files
