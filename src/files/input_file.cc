#include "files/input_file.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace calve::files {
namespace {

using namespace std::string_view_literals;

constexpr size_t start_bytes = 4_KiB;

// "csv" for "Prices.CSV.gz".
std::string ending_of(std::string_view name) {
  std::string folded = fold_case(name);
  for (const std::string_view wrapper : {".gz", ".gzip", ".zst", ".zstd"}) {
    if (folded.ends_with(wrapper)) folded.resize(folded.size() - wrapper.size());
  }
  return folded.contains('.') ? folded.substr(folded.rfind('.') + 1) : "";
}

std::optional<Format> binary_format_of(std::string_view start) {
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) return Format::xlsx;
  if (start.starts_with("\xD0\xCF\x11\xE0")) return Format::xls;
  if (start.starts_with("Obj\x01")) return Format::avro;
  // A column's name may begin with these letters too.
  const bool is_binary = std::ranges::any_of(start, [](unsigned char byte) { return byte < '\t'; });
  if (is_binary && start.starts_with("PAR1")) return Format::parquet;
  if (is_binary && start.starts_with("ORC")) return Format::orc;
  return std::nullopt;
}

// The ASCII characters other than blanks, which are the same in UTF-8, UTF-16 and UTF-32.
std::string ascii_outline(std::string_view start) {
  std::string outline;
  for (const unsigned char byte : start) {
    if (byte > ' ' && byte < 0x7F) outline += static_cast<char>(byte);
  }
  return fold_case(outline);
}

Result<> refuse_foreign(std::string_view start, std::string_view outline) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> foreign{{
      {"%PDF-", "a PDF document; export its table as CSV or XLSX"},
      {"BZh91AY", "compressed with bzip2; decompress it, or use gzip or zstd"},
      {"\xFD"
       "7zXZ",
       "compressed with xz; decompress it, or use gzip or zstd"},
      {"7z\xBC\xAF", "a 7-Zip archive; unpack it and load its files"},
      {"Rar!\x1A", "a RAR archive; unpack it and load its files"},
      {"SQLite format 3", "an SQLite database; export its table as CSV"},
      {"ARROW1\0"sv, "an Arrow file; write it as Parquet"},
      {"PARE\x15", "an encrypted Parquet file; write it without encryption"},
      {"\x1F\x8B", "compressed twice; decompress it"},
  }};
  for (const auto& [magic, what] : foreign) {
    if (start.starts_with(magic)) return fail(ErrorKind::invalid, "it is {}", what);
  }
  constexpr size_t tar_magic_at = 257;
  if (start.size() > tar_magic_at && start.substr(tar_magic_at).starts_with("ustar") &&
      start.contains('\0')) {
    return fail(ErrorKind::invalid, "it is a tar archive; unpack it and load its files");
  }
  for (const std::string_view tag :
       {"<!doctype", "<html", "<table", "<?xml", "<meta", "<head", "<style", "<div", "mime-version:"}) {
    if (outline.starts_with(tag)) {
      return fail(ErrorKind::invalid,
                  "it is HTML or XML, whatever its name; open it in a spreadsheet program and save it as "
                  "XLSX or CSV");
    }
  }
  return {};
}

Result<Format> format_of(std::string_view start, std::string_view name, const Options& options) {
  if (const auto format = binary_format_of(start)) return *format;
  const std::string outline = ascii_outline(start);
  CALVE_TRY(refuse_foreign(start, outline));

  const std::string ending = ending_of(name);
  const bool is_named_binary = ending == "parquet" || ending == "orc" || ending == "avro";
  const bool is_named_lines = ending == "jsonl" || ending == "ndjson";
  // The reader of CSV is the one that reports an empty file.
  if (outline.empty() && start.size() < start_bytes && !start.contains('\0')) return Format::csv;
  if (options.format ? *options.format >= Format::xlsx : is_named_binary) {
    return fail(ErrorKind::invalid,
                "it does not begin as a file of that format does; if it is text, give {} or {}",
                options.spell("format", "csv"), options.spell("format", "json"));
  }
  if (options.format && *options.format < Format::xlsx) return *options.format;

  if (outline.starts_with("{\"") || outline.starts_with("{}") || outline.starts_with("[{") ||
      outline == "[]") {
    return Format::json;
  }
  if (ending == "json" || is_named_lines) return Format::json;
  return ending == "tsv" || ending == "tab" ? Format::tsv : Format::csv;
}

}  // namespace

Result<InputFile> InputFile::identify(const Input& input, std::shared_ptr<const Options> options) {
  const auto object = CALVE_TRY(input.open());
  InputFile file{input, std::move(options), object->size()};
  std::string start;
  CALVE_TRY(stream_of(object)->append_to(start, start_bytes));
  file.compression = compression_of(start);
  if (file.compression != Compression::none) {
    start.clear();
    CALVE_TRY(inflating(file.compression, stream_of(object), *file.options)->append_to(start, start_bytes));
  }
  file.format = CALVE_TRY(format_of(start, input.name, *file.options));
  if (file.compression != Compression::none && file.format >= Format::xlsx && file.format != Format::avro) {
    return fail(ErrorKind::invalid,
                "a workbook, Parquet or ORC file cannot be read inside gzip or zstd; decompress it");
  }
  return file;
}

Result<std::unique_ptr<ByteStream>> InputFile::open_stream() const {
  return inflating(compression, stream_of(CALVE_TRY(input.open())), *options);
}

}  // namespace calve::files
