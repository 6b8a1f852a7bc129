#include <filesystem>
#include <set>

#include "base/text.h"
#include "files/text_decoding.h"
#include "files/xlsx_cells.h"
#include "files/zip_archive.h"

namespace calve::files {
namespace {

struct Relationship {
  std::string type;  // The last word of its address, such as "worksheet".
  std::string part;
};
using Relationships = std::map<std::string, Relationship>;

// The parts of a workbook, for as long as it is being opened.
class Package {
 public:
  Package(const InputFile& file, std::map<std::string, ZipEntry> entries)
      : file_(file), entries_(std::move(entries)) {}

  [[nodiscard]] bool has(const std::string& part) const { return entries_.contains(part); }

  [[nodiscard]] Result<ZipEntry> find(const std::string& part) const {
    if (has(part)) return entries_.at(part);
    return fail(ErrorKind::invalid, "the workbook is damaged: it lacks its part {}", in_quotes(part));
  }

  static Result<std::unique_ptr<XmlReader>> open(const InputFile& file, ZipEntry entry) {
    // The encoding that a user gives is for CSV.
    static const Options unset;
    auto bytes = CALVE_TRY(open_zip_entry(CALVE_TRY(file.input.open()), entry));
    return std::make_unique<XmlReader>(
        std::make_unique<TextStream>(std::move(bytes), unset, TextStream::CodePages::ruled_out),
        file.options->record_bytes_max);
  }

  Result<> for_each_element(const std::string& part, const std::function<Result<>(XmlReader&)>& visit) const {
    const auto xml = CALVE_TRY(open(file_, CALVE_TRY(find(part))));
    while (CALVE_TRY(xml->next_within(0))) CALVE_TRY(visit(*xml));
    return {};
  }

  // By their ids. With no part, those of the package itself.
  [[nodiscard]] Result<Relationships> relationships_of(const std::filesystem::path& part) const {
    Relationships found;
    const std::string list = part.parent_path() / "_rels" / (part.filename().string() + ".rels");
    if (!has(list)) return found;
    CALVE_TRY(for_each_element(list, [&](XmlReader& xml) -> Result<> {
      if (xml.name() != "Relationship") return {};
      if (found.size() > entries_.size() + sheets_max)
        return fail(ErrorKind::invalid, "the workbook is damaged: it names parts that it lacks");
      const std::string type = xml.attribute("Type").value_or("");
      const auto target =
          part.parent_path() / fold_case(excerpt(xml.attribute("Target").value_or(""), 1_KiB));
      found[excerpt(xml.attribute("Id").value_or(""))] = {excerpt(type.substr(type.rfind('/') + 1)),
                                                          target.lexically_normal().relative_path()};
      return {};
    }));
    return found;
  }

 private:
  const InputFile& file_;
  std::map<std::string, ZipEntry> entries_;
};

// Empty if there is none.
std::string part_of_type(const Relationships& relationships, std::string_view type) {
  for (const auto& [id, relationship] : relationships) {
    if (relationship.type == type) return relationship.part;
  }
  return "";
}

Result<std::string> find_workbook_part(const Package& package) {
  std::string part = part_of_type(CALVE_TRY(package.relationships_of("")), "officeDocument");
  if (part.empty()) part = "xl/workbook.xml";
  if (part.ends_with(".bin"))
    return fail(ErrorKind::invalid, "it is a binary workbook (.xlsb); save it as XLSX or CSV");
  if (package.has(part) && !part.starts_with("word/") && !part.starts_with("ppt/")) return part;
  if (package.has("content.xml"))
    return fail(ErrorKind::invalid, "it is an OpenDocument file (.ods); save it as XLSX or CSV");
  if (package.has("index/document.iwa"))
    return fail(ErrorKind::invalid, "it is a Numbers file; export it as XLSX or CSV");
  return fail(ErrorKind::invalid, "it is a ZIP archive but not a workbook; unpack it and load its files");
}

Result<> read_styles(const Package& package, const std::string& part, NumberFormats& formats) {
  std::string list;
  return package.for_each_element(part, [&](XmlReader& xml) -> Result<> {
    if (xml.depth() == 2) list = xml.name();
    const auto id = [&] {
      return parse_number<uint32_t>(xml.attribute("numFmtId").value_or("")).value_or(0);
    };
    if (list == "numFmts" && xml.name() == "numFmt")
      return formats.define(id(), xml.attribute("formatCode").value_or(""));
    return list == "cellXfs" && xml.name() == "xf" ? formats.add_style(id()) : Result<>{};
  });
}

// What the sheets share.
struct XlsxBook {
  InputFile file;
  NumberFormats formats;
  std::optional<ZipEntry> strings;

  Result<> load_strings(SharedStrings& into) const {
    if (!strings) return {};
    const auto xml = CALVE_TRY(Package::open(file, *strings));
    std::string text;
    while (CALVE_TRY(xml->next_within(0))) {
      if (xml->name() != "si") continue;
      text.clear();
      CALVE_TRY(append_rich_text(*xml, text));
      CALVE_TRY(into.add(text));
    }
    return {};
  }
};

Result<std::unique_ptr<CellReader>> open_xlsx_sheet(const std::shared_ptr<const XlsxBook>& book,
                                                    SharedStringsCache& cache, ZipEntry entry) {
  auto strings = CALVE_TRY(cache.get(book, [&](SharedStrings& into) { return book->load_strings(into); }));
  return xlsx_cells(CALVE_TRY(Package::open(book->file, entry)), {book, &book->formats}, std::move(strings));
}

}  // namespace

Result<std::vector<Sheet>> open_xlsx(const InputFile& file,
                                     const std::shared_ptr<SharedStringsCache>& cache) {
  const Package package(file, CALVE_TRY(list_zip(CALVE_TRY(file.input.open()), *file.options)));
  const std::string workbook_part = CALVE_TRY(find_workbook_part(package));
  const Relationships related = CALVE_TRY(package.relationships_of(workbook_part));

  const auto book = std::make_shared<XlsxBook>(file);
  if (const std::string part = part_of_type(related, "styles"); !part.empty())
    CALVE_TRY(read_styles(package, part, book->formats));
  if (const std::string part = part_of_type(related, "sharedStrings"); package.has(part))
    book->strings = CALVE_TRY(package.find(part));

  std::vector<Sheet> sheets;
  std::set<std::string> parts;
  CALVE_TRY(package.for_each_element(workbook_part, [&](XmlReader& xml) -> Result<> {
    if (xml.name() == "workbookPr") {
      const auto setting = xml.attribute("date1904");
      book->formats.counts_from_1904 |= setting == "1" || setting == "true";
    }
    if (xml.name() != "sheet" || xml.depth() != 3) return {};
    const std::string name = excerpt(xml.attribute("name").value_or(""), 1_KiB);
    const std::string id = excerpt(xml.attribute("id").value_or(""));
    // An old macro module is listed as a sheet with no part.
    if (id.empty()) return {};
    const auto found = related.find(id);
    if (found == related.end() || !parts.insert(found->second.part).second) {
      return fail(ErrorKind::invalid, "the workbook is damaged: it lacks the sheet {}", in_quotes(name));
    }
    if (found->second.type != "worksheet") return {};
    const ZipEntry entry = CALVE_TRY(package.find(found->second.part));
    sheets.emplace_back(name, xml.attribute("state").value_or("visible") != "visible", entry.stored_bytes,
                        [book, cache, entry] { return open_xlsx_sheet(book, *cache, entry); });
    return check_sheet_count(sheets.size());
  }));
  return sheets;
}

}  // namespace calve::files
