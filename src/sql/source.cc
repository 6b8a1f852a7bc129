#include "sql/source.h"

#include <algorithm>

#include "base/text.h"
#include "sql/tokens.h"

namespace calve::sql {
namespace {

// DuckDB quotes a name, or else has it after one of these.
std::string name_in(std::string_view message) {
  for (const std::string_view opening : {" with name ", "types '", "\"", "'"}) {
    const size_t at = message.find(opening);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = message.substr(at + opening.size());
    const size_t end = rest.find_first_of(opening.back() == ' ' ? " " : "\"'(");
    const std::string_view name = rest.substr(0, end);
    return fold_case(name.substr(name.rfind('.') + 1));
  }
  return "";
}

}  // namespace

std::string one_line(std::string_view message) {
  std::string line;
  for (const std::string& part : split(message.substr(0, message.find("\nLINE ")), '\n')) {
    if (part.contains("Candidate functions")) break;
    if (!trim(part).empty()) line += (line.empty() ? "" : " ") + std::string(trim(part));
  }
  return excerpt(line, 500);
}

std::string Source::place(size_t offset) const {
  offset = std::min(offset, text.find_last_not_of(" \t\r\n"));
  return fmt::format("{}:{}", file,
                     line + std::ranges::count(std::string_view(text).substr(0, offset), '\n'));
}

Error Source::locate(Error error) const {
  if (error.kind != ErrorKind::invalid) return error;
  const std::string name = name_in(error.message);
  const std::vector<Token> tokens = tokenize(text);
  const auto found = std::ranges::find_if(
      tokens, [&](const Token& token) { return token.is_name() && fold_case(token.name()) == name; });
  const size_t offset = found == tokens.end() ? 0 : found->text.begin() - std::string_view(text).begin();
  error.message = fmt::format("{}: {}", place(offset), one_line(error.message));
  return error;
}

}  // namespace calve::sql
