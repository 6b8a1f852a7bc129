#include "files/xlsx_cells.h"

#include <algorithm>

#include "base/text.h"
#include "files/text_decoding.h"

namespace calve::files {
namespace {

// XML cannot hold some characters, so a workbook writes a carriage return as _x000D_.
void decode_escapes(std::string& text) {
  if (!text.contains("_x")) return;
  constexpr size_t escape_bytes = 7;
  const auto take_unit = [](std::string_view& rest) -> std::optional<char16_t> {
    if (rest.size() < escape_bytes || !rest.starts_with("_x") || rest[escape_bytes - 1] != '_')
      return std::nullopt;
    uint16_t unit = 0;
    const char* const end = rest.begin() + escape_bytes - 1;
    if (std::from_chars(rest.begin() + 2, end, unit, 16).ptr != end) return std::nullopt;
    rest.remove_prefix(escape_bytes);
    return unit;
  };
  std::string decoded;
  for (std::string_view rest = text; !rest.empty();) {
    std::u16string units;
    while (const auto unit = take_unit(rest)) units += *unit;
    append_utf16(decoded, units);
    if (!units.empty()) continue;
    decoded += rest[0];
    rest.remove_prefix(1);
  }
  text = std::move(decoded);
}

std::unexpected<Error> bad_cell(std::string_view what, std::string_view text) {
  return fail(ErrorKind::invalid, "the workbook is damaged: {} is not {}", in_quotes(text), what);
}

class XlsxCells final : public CellReader {
 public:
  XlsxCells(std::unique_ptr<XmlReader> xml, std::shared_ptr<const NumberFormats> formats,
            std::shared_ptr<const SharedStrings> strings)
      : xml_(std::move(xml)), formats_(std::move(formats)), strings_(std::move(strings)) {}

  Result<bool> next(SheetCell& cell) override {
    constexpr int row_depth = 3;  // Under worksheet and sheetData.
    while (CALVE_TRY(xml_->next_within(0))) {
      if (xml_->depth() == row_depth && xml_->name() == "row") {
        const auto number = xml_->attribute("r");
        row_ = number ? CALVE_TRY(parse_row(*number)) : row_ + 1;
        next_column_ = 0;
      } else if (xml_->depth() == row_depth + 1 && xml_->name() == "c" && row_ > 0) {
        CALVE_TRY(read_place(cell));
        CALVE_TRY(read_value(cell));
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] double progress() const override { return xml_->progress(); }

 private:
  static Result<int64_t> parse_row(std::string_view text) {
    const auto row = parse_number<int32_t>(text);
    if (!row || *row < 1) return bad_cell("a row's number", text);
    return *row;
  }

  Result<> read_place(SheetCell& cell) {
    if (const auto reference = xml_->attribute("r")) {
      const size_t letters = reference->find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
      if (letters < 1 || letters > 3) return bad_cell("a cell's place", *reference);
      size_t number = 0;
      for (size_t i = 0; i < letters; ++i) number = number * 26 + ((*reference)[i] - 'A' + 1);
      next_column_ = number - 1;
      row_ = CALVE_TRY(parse_row(std::string_view(*reference).substr(letters)));
    }
    cell.row = row_;
    cell.column = next_column_++;
    return {};
  }

  Result<> read_value(SheetCell& cell) {
    const std::string type = xml_->attribute("t").value_or("n");
    const size_t style = parse_number<size_t>(xml_->attribute("s").value_or("")).value_or(0);
    bool has_formula = false;
    bool has_value = false;
    value_.clear();
    cell.text.clear();
    cell.kind = Cell::Kind::text;
    for (const int depth = xml_->depth(); CALVE_TRY(xml_->next_within(depth));) {
      has_formula |= xml_->name() == "f";
      has_value |= xml_->name() == "v" || xml_->name() == "is";
      CALVE_TRY(xml_->name() == "v"    ? xml_->append_text(value_)
                : xml_->name() == "is" ? append_rich_text(*xml_, cell.text)
                                       : xml_->skip_element());
    }
    const bool is_text = type == "str" || type == "inlineStr";
    if (has_formula && (is_text ? !has_value : value_.empty())) {
      cell.kind = Cell::Kind::uncomputed;
      cell.text = "=";
    }
    if (!cell.text.empty() || value_.empty()) return {};
    if (is_text) {
      decode_escapes(cell.text = value_);
      return {};
    }
    return interpret(type, trim(value_), style, cell);
  }

  Result<> interpret(std::string_view type, std::string_view value, size_t style, SheetCell& cell) const {
    if (type == "s") return strings_->get(parse_number<uint64_t>(value).value_or(UINT64_MAX), cell.text);
    // Excel itself keeps 15 digits, but other programs write ids in full.
    const bool is_long_id =
        value.size() > 15 && value.find_first_not_of("-0123456789") == std::string_view::npos;
    if (type == "b") {
      cell.text = value == "0" || value == "false" ? "false" : "true";
    } else if (type != "n" || is_long_id || value.empty()) {
      cell.text = value;
    } else {
      const auto number = parse_number<double>(value);
      if (!number) return bad_cell("a number", value);
      cell.kind = formats_->spell(*number, style, cell.text);
    }
    return {};
  }

  std::unique_ptr<XmlReader> xml_;
  std::shared_ptr<const NumberFormats> formats_;
  std::shared_ptr<const SharedStrings> strings_;
  int64_t row_ = 0;
  size_t next_column_ = 0;
  std::string value_;
};

}  // namespace

Result<> append_rich_text(XmlReader& xml, std::string& text) {
  for (const int depth = xml.depth(); CALVE_TRY(xml.next_within(depth));) {
    if (xml.name() == "t") {
      CALVE_TRY(xml.append_text(text));
    } else if (xml.name() != "r") {
      // Among these are phonetic guides, which have text of their own.
      CALVE_TRY(xml.skip_element());
    }
  }
  decode_escapes(text);
  return {};
}

std::unique_ptr<CellReader> xlsx_cells(std::unique_ptr<XmlReader> sheet,
                                       std::shared_ptr<const NumberFormats> formats,
                                       std::shared_ptr<const SharedStrings> strings) {
  return std::make_unique<XlsxCells>(std::move(sheet), std::move(formats), std::move(strings));
}

}  // namespace calve::files
