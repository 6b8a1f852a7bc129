#include "files/xls_cells.h"

#include <algorithm>
#include <bit>

namespace calve::files {
namespace {

// Thirty bits of a whole number or of a double, which may count hundredths.
double unpack_number(uint32_t packed) {
  const double number = (packed & 2) != 0 ? static_cast<int32_t>(packed) >> 2
                                          : std::bit_cast<double>(uint64_t{packed & ~3U} << 32);
  return (packed & 1) != 0 ? number / 100 : number;
}

std::string_view spell_boolean_or_error(uint8_t value, bool is_error) {
  if (!is_error) return value != 0 ? "true" : "false";
  switch (value) {
    case 0x00: return "#NULL!";
    case 0x07: return "#DIV/0!";
    case 0x0F: return "#VALUE!";
    case 0x17: return "#REF!";
    case 0x1D: return "#NAME?";
    case 0x24: return "#NUM!";
    case 0x2A: return "#N/A";
    default: return "#ERROR!";
  }
}

class XlsCells final : public CellReader {
 public:
  XlsCells(std::unique_ptr<BiffReader> records, int64_t sheet_bytes,
           std::shared_ptr<const NumberFormats> formats, std::shared_ptr<const SharedStrings> strings)
      : in_(std::move(records)),
        start_(in_->position()),
        sheet_bytes_(sheet_bytes),
        formats_(std::move(formats)),
        strings_(std::move(strings)) {}

  Result<bool> next(SheetCell& cell) override {
    constexpr size_t packed_cell_bytes = 6;
    cell.kind = Cell::Kind::text;
    if (id_ == BiffId::packed_numbers && in_->bytes_left() >= packed_cell_bytes) {
      ++cell.column;
      const auto style = in_->read<uint16_t>();
      set_number(cell, unpack_number(in_->read<uint32_t>()), style);
      return true;
    }
    while (true) {
      id_ = CALVE_TRY(in_->next());
      if (id_ == BiffId::beginning) ++depth_;
      if (depth_ == 0)
        return fail(ErrorKind::invalid, "the workbook is damaged: the sheet is not where it should be");
      if (id_ == BiffId::end && --depth_ == 0) return false;
      // Deeper records are a chart's.
      if (depth_ == 1 && is_cell(id_)) break;
    }
    CALVE_TRY(read_cell(cell));
    CALVE_TRY(in_->status());
    return true;
  }

  [[nodiscard]] double progress() const override {
    return std::min(1.0,
                    static_cast<double>(in_->position() - start_) / static_cast<double>(sheet_bytes_ + 1));
  }

 private:
  static bool is_cell(BiffId id) {
    using enum BiffId;
    return std::ranges::contains(std::array{number, packed_number, packed_numbers, shared_text, text,
                                            rich_text, boolean_or_error, formula},
                                 id);
  }

  void set_number(SheetCell& cell, double number, size_t style) const {
    cell.kind = formats_->spell(number, style, cell.text);
  }

  Result<> read_cell(SheetCell& cell) {
    cell.row = in_->read<uint16_t>() + 1;
    cell.column = in_->read<uint16_t>();
    const auto style = in_->read<uint16_t>();
    switch (id_) {
      case BiffId::number: set_number(cell, in_->read<double>(), style); break;
      case BiffId::packed_number:
      case BiffId::packed_numbers: set_number(cell, unpack_number(in_->read<uint32_t>()), style); break;
      case BiffId::shared_text: return strings_->get(in_->read<uint32_t>(), cell.text);
      case BiffId::formula: return read_result(cell, style);
      case BiffId::boolean_or_error: {
        const auto value = in_->read<uint8_t>();
        cell.text = spell_boolean_or_error(value, in_->read<uint8_t>() != 0);
        break;
      }
      default: in_->read_text(in_->read<uint16_t>(), cell.text);
    }
    return {};
  }

  // A result that is no number is marked as a NaN, with its type in the first byte.
  Result<> read_result(SheetCell& cell, size_t style) {
    enum Type : uint8_t { text, boolean, error };
    const auto bits = in_->read<uint64_t>();
    const auto type = static_cast<uint8_t>(bits);
    cell.text.clear();
    if (bits >> 48 != 0xFFFF) {
      set_number(cell, std::bit_cast<double>(bits), style);
    } else if (type == boolean || type == error) {
      cell.text = spell_boolean_or_error(static_cast<uint8_t>(bits >> 16), type == error);
    } else if (type == text) {
      for (BiffId id = id_; (id = CALVE_TRY(in_->next())) != BiffId::formula_text;) {
        if (is_cell(id) || id == BiffId::end)
          return fail(ErrorKind::invalid, "the workbook is damaged: it lacks the formula's result");
      }
      in_->read_text(in_->read<uint16_t>(), cell.text);
    }
    return {};
  }

  std::unique_ptr<BiffReader> in_;
  int64_t start_;
  int64_t sheet_bytes_;
  std::shared_ptr<const NumberFormats> formats_;
  std::shared_ptr<const SharedStrings> strings_;
  BiffId id_ = BiffId::beginning;
  int depth_ = 0;
};

}  // namespace

std::unique_ptr<CellReader> xls_cells(std::unique_ptr<BiffReader> records, int64_t sheet_bytes,
                                      std::shared_ptr<const NumberFormats> formats,
                                      std::shared_ptr<const SharedStrings> strings) {
  return std::make_unique<XlsCells>(std::move(records), sheet_bytes, std::move(formats), std::move(strings));
}

}  // namespace calve::files
