#include "catalog/draft_catalog.h"

namespace calve::catalog {
namespace {

std::unexpected<Error> not_the_draft(const TableName& name) {
  return fail(ErrorKind::unsupported, "{} cannot be changed while another table is being tried out", name);
}

}  // namespace

Result<Table> DraftCatalog::load(const TableName& name) {
  if (const std::scoped_lock lock(mutex_); name == draft_.name)
    return draft_.metadata ? Result<Table>(draft_) : no_such_table(name);
  return real_.load(name);
}

Result<Table> DraftCatalog::create(const TableName& name, const std::vector<iceberg::Field>& fields,
                                   const iceberg::Properties& properties) {
  const std::scoped_lock lock(mutex_);
  if (name != draft_.name) return not_the_draft(name);
  if (draft_.metadata) return table_exists(name);
  draft_.metadata = std::make_shared<const iceberg::TableMetadata>(
      CALVE_TRY(iceberg::new_table("draft", "draft", fields, properties, clock_.now())));
  return draft_;
}

Result<Table> DraftCatalog::commit(const TableName& name, const iceberg::TableChange& change) {
  const std::scoped_lock lock(mutex_);
  if (name != draft_.name) return not_the_draft(name);
  draft_.metadata = std::make_shared<const iceberg::TableMetadata>(
      CALVE_TRY(iceberg::apply(*draft_.metadata, change, clock_.now())));
  draft_.metadata_location = fmt::format("draft {}", ++changes_);
  return draft_;
}

Result<> DraftCatalog::drop(const TableName& name) { return not_the_draft(name); }

}  // namespace calve::catalog
