#pragma once

#include "files/number_formats.h"
#include "files/workbook.h"
#include "files/xml_reader.h"

namespace calve::files {

// Appends the text of the `si` or `is` element that has just begun, and moves to its end.
Result<> append_rich_text(XmlReader& xml, std::string& text);

std::unique_ptr<CellReader> xlsx_cells(std::unique_ptr<XmlReader> sheet,
                                       std::shared_ptr<const NumberFormats> formats,
                                       std::shared_ptr<const SharedStrings> strings);

}  // namespace calve::files
