#include "upsert/disk_slots.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <lmdb.h>

#include "base/scratch_file.h"
#include "base/units.h"

namespace calve::upsert {
namespace {

constexpr size_t waiting_max = 1 << 18;
// LMDB maps its file, and what has been read stays resident until it is mapped anew after each transaction.
// These bound that at some megabytes.
constexpr size_t look_ups_per_transaction = 128;
constexpr size_t steps_per_transaction = 16'384;
// An insert looks at no more rows than this for dead ones, so that a key with a great many does not slow it.
constexpr int neighbours_max = 8;

// An entry is all key: the hash, most significant byte first, and then the address.
class Entry {
 public:
  explicit Entry(KeyHash hash, RowAddress row = {}) {
    hash = std::byteswap(hash);
    std::memcpy(bytes_.data(), &hash, hash_bytes);
    std::memcpy(&bytes_[hash_bytes], &row, sizeof row);
  }
  explicit Entry(const MDB_val& stored) { std::memcpy(bytes_.data(), stored.mv_data, bytes_.size()); }

  MDB_val key() { return {bytes_.size(), bytes_.data()}; }
  [[nodiscard]] bool has_hash_of(const Entry& other) const {
    return std::memcmp(bytes_.data(), other.bytes_.data(), hash_bytes) == 0;
  }
  [[nodiscard]] RowAddress row() const {
    RowAddress row;
    std::memcpy(&row, &bytes_[hash_bytes], sizeof row);
    return row;
  }

 private:
  static constexpr size_t hash_bytes = 5;
  std::array<char, hash_bytes + sizeof(RowAddress)> bytes_{};
};

// Visits the entries from `first` on until `visit` says false, or gives a status. It may delete the one that
// it is at.
int scan(MDB_cursor* cursor, Entry first, const std::function<std::optional<int>(const Entry&)>& visit) {
  MDB_val key = first.key();
  MDB_val value{};
  int status = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
  for (; status == MDB_SUCCESS; status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) {
    if (const std::optional<int> end = visit(Entry(key))) return *end;
  }
  return status == MDB_NOTFOUND ? MDB_SUCCESS : status;
}

std::optional<int> if_failed(int status) {
  return status == MDB_SUCCESS ? std::nullopt : std::optional(status);
}

Result<> check(int status) {
  if (status == MDB_SUCCESS) return {};
  return scratch_failure(mdb_strerror(status));
}

Result<MDB_env*> open_store() {
  const auto [path, descriptor] = CALVE_TRY(create_temporary_file());
  close(descriptor);
  MDB_env* store = nullptr;
  int status = mdb_env_create(&store);
  if (status == MDB_SUCCESS)
    status = mdb_env_open(store, path.c_str(), MDB_NOSUBDIR | MDB_NOSYNC | MDB_NOLOCK | MDB_NORDAHEAD, 0600);
  unlink(path.c_str());
  if (status != MDB_SUCCESS && store != nullptr) mdb_env_close(store);
  return check(status).transform([&] { return store; });
}

}  // namespace

DiskSlots::~DiskSlots() {
  if (store_ != nullptr) mdb_env_close(store_);
}

Result<> DiskSlots::transact(const std::function<int(MDB_cursor*)>& work) {
  if (store_ == nullptr) store_ = CALVE_TRY(open_store());
  MDB_envinfo info{};
  MDB_stat statistics{};
  CALVE_TRY(check(mdb_env_info(store_, &info)));
  CALVE_TRY(check(mdb_env_stat(store_, &statistics)));
  CALVE_TRY(check(mdb_env_set_mapsize(store_, (info.me_last_pgno * statistics.ms_psize) + 1_GiB)));

  MDB_txn* transaction = nullptr;
  MDB_dbi database = 0;
  MDB_cursor* cursor = nullptr;
  CALVE_TRY(check(mdb_txn_begin(store_, nullptr, 0, &transaction)));
  int status = mdb_dbi_open(transaction, nullptr, 0, &database);
  if (status == MDB_SUCCESS) status = mdb_cursor_open(transaction, database, &cursor);
  if (status == MDB_SUCCESS) status = work(cursor);
  if (status == MDB_SUCCESS) status = mdb_stat(transaction, database, &statistics);
  if (status != MDB_SUCCESS) {
    mdb_txn_abort(transaction);
    return check(status);
  }
  stored_ = statistics.ms_entries;
  return check(mdb_txn_commit(transaction));
}

Result<> DiskSlots::insert(HashedRow entry) {
  waiting_.push_back(entry);
  return waiting_.size() < waiting_max ? Result<>() : flush();
}

// After a failure it starts again from the first, which only writes some entries twice.
Result<> DiskSlots::flush() {
  std::ranges::sort(waiting_, {}, &HashedRow::hash);
  for (const auto chunk : std::views::chunk(waiting_, look_ups_per_transaction)) {
    CALVE_TRY(transact([&](MDB_cursor* cursor) {
      for (const auto& [hash, row] : chunk) {
        Entry entry(hash, row);
        int neighbours = 0;
        int status = scan(cursor, Entry(hash), [&](const Entry& other) -> std::optional<int> {
          if (!other.has_hash_of(entry) || ++neighbours > neighbours_max) return MDB_SUCCESS;
          return is_live_(other.row()) ? std::nullopt : if_failed(mdb_cursor_del(cursor, 0));
        });
        MDB_val key = entry.key();
        MDB_val nothing{0, key.mv_data};
        if (status == MDB_SUCCESS) status = mdb_cursor_put(cursor, &key, &nothing, 0);
        if (status != MDB_SUCCESS) return status;
      }
      return MDB_SUCCESS;
    }));
  }
  waiting_.clear();
  return {};
}

Result<> DiskSlots::find(std::vector<SoughtHash> sought, std::vector<Candidate>& candidates) {
  if (sought.empty()) return {};
  CALVE_TRY(flush());
  std::ranges::sort(sought, {}, &SoughtHash::hash);
  for (const auto chunk : std::views::chunk(sought, look_ups_per_transaction)) {
    CALVE_TRY(transact([&](MDB_cursor* cursor) {
      for (const auto& [hash, index] : chunk) {
        const Entry first(hash);
        const int status = scan(cursor, first, [&](const Entry& entry) -> std::optional<int> {
          if (!entry.has_hash_of(first)) return MDB_SUCCESS;
          if (is_live_(entry.row())) candidates.push_back({entry.row(), index});
          return std::nullopt;
        });
        if (status != MDB_SUCCESS) return status;
      }
      return MDB_SUCCESS;
    }));
  }
  return {};
}

Result<> DiskSlots::sweep() {
  CALVE_TRY(flush());
  for (std::optional<Entry> next(std::in_place, KeyHash{0}); next && stored_ > 0;) {
    CALVE_TRY(transact([&](MDB_cursor* cursor) {
      size_t steps = 0;
      return scan(cursor, *std::exchange(next, std::nullopt), [&](const Entry& entry) -> std::optional<int> {
        if (++steps > steps_per_transaction) {
          next = entry;
          return MDB_SUCCESS;
        }
        return is_live_(entry.row()) ? std::nullopt : if_failed(mdb_cursor_del(cursor, 0));
      });
    }));
  }
  return {};
}

}  // namespace calve::upsert
