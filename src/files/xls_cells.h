#pragma once

#include "files/biff_reader.h"
#include "files/number_formats.h"
#include "files/workbook.h"

namespace calve::files {

// `records` is at the beginning of a sheet of about that many bytes.
std::unique_ptr<CellReader> xls_cells(std::unique_ptr<BiffReader> records, int64_t sheet_bytes,
                                      std::shared_ptr<const NumberFormats> formats,
                                      std::shared_ptr<const SharedStrings> strings);

}  // namespace calve::files
