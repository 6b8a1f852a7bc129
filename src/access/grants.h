#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace calve::access {

// Each includes those before it.
enum class Level { read, write, admin };
std::string_view format_as(Level level);

struct Grant {
  Level level = Level::read;
  std::string space;  // Empty: everything.
  std::string table;  // Empty: the namespace, and those within it.

  // "read:shop.clicks", "write:shop.*" or "admin:*".
  static Result<Grant> parse(std::string_view text);
  friend std::string format_as(const Grant& grant);
};

// Whoever sent a request, and what they may do.
struct Client {
  std::string name;
  std::vector<Grant> grants;
  std::string user;                 // A key's name, or the subject of an outside issuer's token.
  std::vector<std::string> groups;  // The values of that token's claim.
  bool has_key = false;

  [[nodiscard]] bool may(Level level, const catalog::TableName& table) const;
  [[nodiscard]] bool may_in(Level level, const std::string& space) const;
  [[nodiscard]] bool may_everywhere(Level level) const { return may_in(level, ""); }
  [[nodiscard]] bool may_somewhere(Level level) const;
  // Whether it may read the namespace or anything within it.
  [[nodiscard]] bool sees(const std::string& space) const;

  // These fail with `denied`, and name the grant that is lacking.
  [[nodiscard]] Result<> require(Level level, const catalog::TableName& table) const;
  [[nodiscard]] Result<> require_in(Level level, const std::string& space) const;
};

}  // namespace calve::access
