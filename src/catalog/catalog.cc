#include "catalog/catalog.h"

#include <algorithm>

#include "base/text.h"

namespace calve::catalog {
namespace {

// The width of the SQL catalog's columns, and of a file name.
constexpr size_t length_max = 255;

bool is_plain(std::string_view part) {
  return !part.empty() && std::ranges::all_of(part, [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
  });
}

}  // namespace

Result<TableName> TableName::parse(std::string_view text) {
  if (text.empty() || !std::ranges::all_of(split(text, '.'), is_plain)) {
    return fail(ErrorKind::invalid,
                "'{}' is not a table name; write NAMESPACE.TABLE, with only letters, digits, '_' and '-' in "
                "each part",
                printable(excerpt(text)));
  }
  const size_t dot = text.rfind('.');
  TableName table{"default", std::string(text)};
  if (dot != std::string_view::npos) {
    table = {std::string(text.substr(0, dot)), std::string(text.substr(dot + 1))};
  }
  if (table.space.size() > length_max || table.name.size() > length_max) {
    return fail(ErrorKind::invalid,
                "'{}' is too long; a namespace and a table name may have {} characters each", excerpt(text),
                length_max);
  }
  return table;
}

Result<> check_is_plain(const TableName& name) {
  if (CALVE_TRY(TableName::parse(format_as(name))) == name) return {};
  return fail(ErrorKind::invalid, "the table name '{}' has a dot in it", name.name);
}

std::string unique_folder(const std::string& usual, std::string uuid) {
  std::erase(uuid, '-');
  return usual + "-" + uuid;
}

std::unexpected<Error> no_such_table(const TableName& name) {
  return fail(ErrorKind::not_found, "there is no table {}", name);
}

std::unexpected<Error> table_exists(const TableName& name) {
  return fail(ErrorKind::already_exists, "there is already a table or view {}", name);
}

std::unexpected<Error> table_moved(const TableName& name) {
  return fail(ErrorKind::conflict, "another writer changed table {} first", name);
}

}  // namespace calve::catalog
