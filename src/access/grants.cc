#include "access/grants.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace calve::access {
namespace {

constexpr std::array<std::string_view, 3> level_names{"read", "write", "admin"};

// The empty namespace holds all others.
bool is_within(std::string_view space, std::string_view outer) {
  return outer.empty() ||
         (space.starts_with(outer) && (space.size() == outer.size() || space[outer.size()] == '.'));
}

std::unexpected<Error> lacking(const Client& client, const Grant& grant) {
  return fail(ErrorKind::denied, "{} lacks the grant {}", printable(client.name),
              printable(format_as(grant)));
}

}  // namespace

std::string_view format_as(Level level) { return level_names.at(std::to_underlying(level)); }

Result<Grant> Grant::parse(std::string_view text) {
  const size_t colon = text.find(':');
  const auto* const level = std::ranges::find(level_names, fold_case(trim(text.substr(0, colon))));
  const std::string_view scope = trim(text.substr(colon + 1));
  if (level != level_names.end() && colon != std::string_view::npos) {
    Grant grant{static_cast<Level>(level - level_names.begin())};
    if (scope == "*") return grant;
    const bool is_whole = scope.ends_with(".*");
    const auto name =
        catalog::TableName::parse(is_whole ? std::string(scope.substr(0, scope.size() - 1)) + "_" : scope);
    // Without a dot, it could be taken for a namespace or for a table.
    if (name && scope.contains('.')) return Grant{grant.level, name->space, is_whole ? "" : name->name};
  }
  return fail(ErrorKind::invalid,
              "'{}' is not a grant; write read, write or admin, a colon, and then NAMESPACE.TABLE, "
              "NAMESPACE.* or *, as in 'read:shop.*'",
              printable(excerpt(text)));
}

std::string format_as(const Grant& grant) {
  return fmt::format("{}:{}{}{}", grant.level, grant.space, grant.space.empty() ? "" : ".",
                     grant.table.empty() ? "*" : grant.table);
}

bool Client::may(Level level, const catalog::TableName& table) const {
  return may_in(level, table.space) || std::ranges::any_of(grants, [&](const Grant& grant) {
           return grant.level >= level && grant.space == table.space && grant.table == table.name;
         });
}

bool Client::may_in(Level level, const std::string& space) const {
  return std::ranges::any_of(grants, [&](const Grant& grant) {
    return grant.level >= level && grant.table.empty() && is_within(space, grant.space);
  });
}

bool Client::may_somewhere(Level level) const {
  return std::ranges::any_of(grants, [&](const Grant& grant) { return grant.level >= level; });
}

bool Client::sees(const std::string& space) const {
  return may_in(Level::read, space) ||
         std::ranges::any_of(grants, [&](const Grant& grant) { return is_within(grant.space, space); });
}

Result<> Client::require(Level level, const catalog::TableName& table) const {
  return may(level, table) ? Result<>() : lacking(*this, {level, table.space, table.name});
}

Result<> Client::require_in(Level level, const std::string& space) const {
  return may_in(level, space) ? Result<>() : lacking(*this, {level, space});
}

}  // namespace calve::access
