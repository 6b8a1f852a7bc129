#include "files/testing/workbooks.h"

#include <zlib.h>

namespace calve::files::testing {
namespace {

std::string little_endian(size_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

}  // namespace

std::string zip_of(const std::vector<NamedBytes>& parts) {
  std::string entries;
  std::string directory;
  for (const auto& [name, bytes] : parts) {
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const std::string size = little_endian(bytes.size(), 4);
    const std::string header = fmt::format("{0}{1}{2}{2}{3}", little_endian(20, 10),
                                           little_endian(checksum, 4), size, little_endian(name.size(), 4));
    directory += fmt::format("PK\x01\x02{}{}{}{}{}", little_endian(20, 2), header, little_endian(0, 10),
                             little_endian(entries.size(), 4), name);
    entries += fmt::format("PK\x03\x04{}{}{}", header, name, bytes);
  }
  return fmt::format("{0}{1}PK\x05\x06{2}{3}{3}{4}{5}", entries, directory, little_endian(0, 4),
                     little_endian(parts.size(), 2), little_endian(directory.size(), 4),
                     little_endian(entries.size(), 6));
}

std::string Xlsx::bytes() const {
  std::vector<NamedBytes> parts{{"xl/strings.xml", "<sst>" + strings + "</sst>"},
                                {"xl/styles.xml", "<styleSheet>" + styles + "</styleSheet>"}};
  std::string listed;
  std::string related =
      R"(<Relationship Id="a" Type="x/sharedStrings" Target="strings.xml"/><Relationship Id="b" Type="x/styles" Target="/xl/styles.xml"/>)";
  for (size_t i = 0; i < sheets.size(); ++i) {
    parts.emplace_back(fmt::format("xl/sheet{}.xml", i), "<?xml version='1.0'?><worksheet><sheetData>" +
                                                             sheets[i].rows + "</sheetData></worksheet>");
    listed += fmt::format(R"(<sheet name="{}" state="{}" r:id="{}"/>)", sheets[i].name, sheets[i].state, i);
    related += fmt::format(R"(<Relationship Id="{0}" Type="x/worksheet" Target="sheet{0}.xml"/>)", i);
  }
  parts.emplace_back("xl/workbook.xml",
                     fmt::format(R"(<workbook><workbookPr date1904="{}"/><sheets>{}</sheets></workbook>)",
                                 counts_from_1904, listed));
  parts.emplace_back("xl/_rels/workbook.xml.rels", "<Relationships>" + related + "</Relationships>");
  return zip_of(parts);
}

}  // namespace calve::files::testing
