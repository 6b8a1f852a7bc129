#pragma once

#include <string>

#include "base/result.h"

namespace calve::sql {

// SQL as the configuration has it.
struct Source {
  // "calve.yaml:12", for the line that has this byte.
  [[nodiscard]] std::string place(size_t offset = 0) const;

  // The error as one line that begins with its place: that of the first name that it quotes, if any.
  [[nodiscard]] Error locate(Error error) const;

  template <typename T>
  Result<T> here(Result<T> result) const {
    return std::move(result).transform_error([&](Error error) { return locate(std::move(error)); });
  }

  std::string text;
  std::string file;
  int line = 1;  // On which the text begins.
};

// One of DuckDB's messages as one line, without its picture of the SQL.
std::string one_line(std::string_view message);

}  // namespace calve::sql
