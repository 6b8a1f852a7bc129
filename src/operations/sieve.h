#pragma once

#include "ingest/erased.h"
#include "operations/erasure_scope.h"
#include "operations/mentions.h"
#include "operations/reviser.h"
#include "sql/row_query.h"

namespace calve::operations {

// Which rows a user wants erased. Immutable.
struct Condition {
  // Every failure is `invalid`.
  static Result<Condition> parse(const std::string& text, std::shared_ptr<sql::Sandbox> sandbox);

  std::shared_ptr<sql::Sandbox> sandbox;
  sql::RowSql query;
  std::optional<Mentions> mentions;
};

// Tells the rows of one table that are to go from those that stay. Not thread-safe.
class Sieve {
 public:
  // `condition` and `erased` must outlive it. It also reads the columns named in `more`.
  static Result<Sieve> of(const ErasureScope& scope, const ErasureScope::Target& target,
                          const Condition& condition, const ingest::Erased& erased,
                          const std::set<ingest::KeyNames>& more);

  // Those that it reads, of the table's top-level ones.
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }
  // The same, by the names that they have in the table, which in an archive may be earlier ones.
  [[nodiscard]] const std::vector<iceberg::Field>& stored_fields() const { return stored_fields_; }
  // From a batch that has those to one with just fields().
  [[nodiscard]] Result<std::shared_ptr<arrow::RecordBatch>> select(const arrow::RecordBatch& stored) const;
  [[nodiscard]] bool knows_origins() const { return knows_origins_; }
  // Whether what find_requested() finds is sure enough to take the records' rows from other tables too.
  [[nodiscard]] bool names_records() const {
    return knows_origins_ && (query_ || (mentions_ != nullptr && mentions_->is_telling()));
  }
  // One that the condition has and the table lacks, so that it counts as null.
  [[nodiscard]] std::optional<std::string> absent_column() const;

  // These take batches with just those columns. The first goes only by the user's condition.
  [[nodiscard]] Result<std::vector<bool>> find_requested(const arrow::RecordBatch& rows) const;
  [[nodiscard]] Result<std::vector<bool>> find_all(const arrow::RecordBatch& rows) const;

  // Visits all that the table's files hold, and says for each row whether no delete hides it.
  using Visitor = std::function<Result<>(const arrow::RecordBatch&, const std::vector<bool>& is_live)>;
  [[nodiscard]] Result<> scan(const catalog::Table& table, const Visitor& visit) const;

 private:
  std::vector<iceberg::Field> fields_;
  std::vector<iceberg::Field> stored_fields_;
  std::shared_ptr<const sql::RowQuery> query_;
  const Mentions* mentions_ = nullptr;
  const ingest::Erased* erased_ = nullptr;
  std::string owner_;
  bool knows_origins_ = false;
};

}  // namespace calve::operations
