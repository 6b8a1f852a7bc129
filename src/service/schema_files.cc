#include "service/schema_files.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "protobuf/schema.h"
#include "service/text_file.h"
#include "shape/library.h"

namespace calve::service {
namespace {

namespace fs = std::filesystem;
using registry::Language;

constexpr size_t imports_max = 1000;

bool is_descriptor_set(const fs::path& path) {
  constexpr auto endings = std::to_array<std::string_view>({".desc", ".pb", ".binpb", ".protoset"});
  return std::ranges::contains(endings, fold_case(path.extension().string()));
}

Language language_of(const fs::path& path, std::string_view text, shape::Format format) {
  const std::string ending = fold_case(path.extension().string());
  if (format == shape::Format::protobuf || ending == ".proto" || is_descriptor_set(path))
    return Language::protobuf;
  if (format == shape::Format::avro || ending == ".avsc") return Language::avro;
  const auto parsed = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const bool is_avro =
      parsed.is_array() || parsed.is_string() || (parsed.is_object() && parsed.contains("fields"));
  return is_avro && format != shape::Format::json ? Language::avro : Language::json_schema;
}

// One that is not found is left for the parser, which may have it built in.
Result<> gather_imports(const std::string& source, const fs::path& folder, std::vector<Document>& imports) {
  for (const std::string& name : protobuf::imports_of(source)) {
    if (std::ranges::contains(imports, name, &Document::name) || name.contains("..") || name.starts_with('/'))
      continue;
    if (imports.size() == imports_max)
      return fail(ErrorKind::invalid, "it imports more than {} files", imports_max);
    std::error_code ignored;
    fs::path root = fs::absolute(folder.empty() ? "." : folder, ignored).lexically_normal();
    while (!fs::exists(root / name, ignored) && root.has_relative_path()) root = root.parent_path();
    if (!fs::exists(root / name, ignored)) continue;
    const std::string text = CALVE_TRY(read_text_file(root / name));
    imports.push_back({name, text});
    CALVE_TRY(gather_imports(text, folder, imports));
  }
  return {};
}

// protoc lists each file after its imports, so the wanted message is most likely in the last.
decode::SchemaResult parse_descriptor_set(const std::string& bytes, const std::string& message) {
  const std::vector<Document> files = CALVE_TRY(protobuf::split_descriptor_set(bytes));
  std::optional<Error> first_error;
  for (const Document& file : files | std::views::reverse) {
    auto schema = decode::parse_protobuf_schema(file.text, files, decode::Framing::bare, message);
    if (schema || message.empty()) return schema;
    if (!first_error) first_error = schema.error();
  }
  return std::unexpected(first_error.value_or(Error{ErrorKind::invalid, "it holds no files"}));
}

// Until it parses, its language may be a guess.
Result<> check_is_json(std::string_view text) try {
  std::ignore = nlohmann::json::parse(text, [](auto&&...) { return false; });
  return {};
} catch (const nlohmann::json::parse_error& error) {
  return fail(ErrorKind::invalid, "it is not valid JSON; look at line {} and just before it",
              1 + std::ranges::count(text.substr(0, error.byte - 1), '\n'));
} catch (const nlohmann::json::exception&) {
  return fail(ErrorKind::invalid, "it has a number that is too large for JSON");
}

Result<shape::SchemaFile> load(const SchemaSource& source, const std::string& text, shape::Format format) {
  const Language language = language_of(source.path, text, format);
  if (language != Language::protobuf) CALVE_TRY(check_is_json(text));
  if (!shape::is_of_format(language, format))
    return fail(ErrorKind::invalid, "it is not of the table's format; take one of the two out");
  if (!source.message.empty() && language != Language::protobuf)
    return fail(ErrorKind::invalid, "only Protobuf has a 'message' to choose");
  if (is_descriptor_set(source.path))
    return shape::SchemaFile{shape::id_for_text(text), CALVE_TRY(parse_descriptor_set(text, source.message))};

  std::vector<Document> references;
  references.reserve(source.references.size());
  for (const fs::path& path : source.references)
    references.push_back({path.filename(), CALVE_TRY(read_text_file(path))});
  if (language == Language::protobuf) CALVE_TRY(gather_imports(text, source.path.parent_path(), references));
  // However the file was saved, it is the same version.
  std::string words = text;
  std::erase_if(words, [](unsigned char byte) { return byte <= ' '; });
  return shape::SchemaFile{
      shape::id_for_text(words),
      CALVE_TRY(shape::parse_schema(language, text, references, decode::Framing::bare, source.message))};
}

}  // namespace

Result<shape::SchemaFile> load_schema_file(const SchemaSource& source, shape::Format format) {
  const std::string text =
      CALVE_TRY(is_descriptor_set(source.path) ? read_small_file(source.path) : read_text_file(source.path));
  return in_context(source.path.string(), load(source, text, format));
}

}  // namespace calve::service
