#pragma once

#include <span>
#include <vector>

#include "base/result.h"
#include "upsert/row_address.h"

struct MDB_env;
struct MDB_cursor;

namespace calve::upsert {

// The part of a HashSlots that does not fit in memory, in an LMDB file that goes with the process. Not
// thread-safe.
class DiskSlots {
 public:
  explicit DiskSlots(IsLive is_live) : is_live_(std::move(is_live)) {}
  DiskSlots(const DiskSlots&) = delete;
  DiskSlots& operator=(const DiskSlots&) = delete;
  ~DiskSlots();

  Result<> insert(HashedRow entry);
  Result<> find(std::vector<SoughtHash> sought, std::vector<Candidate>& candidates);
  // Forgets the rows that are not live.
  Result<> sweep();
  [[nodiscard]] size_t size() const { return stored_ + waiting_.size(); }

 private:
  Result<> flush();
  Result<> transact(const std::function<int(MDB_cursor*)>& work);

  IsLive is_live_;
  MDB_env* store_ = nullptr;  // Until the first use.
  size_t stored_ = 0;
  std::vector<HashedRow> waiting_;  // Sorted together, they share the pages that they change.
};

}  // namespace calve::upsert
