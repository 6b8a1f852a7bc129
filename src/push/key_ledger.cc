#include "push/key_ledger.h"

#include "base/units.h"

namespace calve::push {
namespace {

using table::KeyFile;

constexpr size_t key_files_to_merge = 8;
// A merge holds up its commit, so larger files are left as they are.
constexpr int64_t merged_file_bytes_max = 1_MiB;
constexpr int64_t ledger_bytes_max = 1_GiB;

std::vector<KeyFile> choose_to_merge(std::span<const KeyFile> files) {
  std::map<int32_t, std::vector<KeyFile>> by_level;
  for (const KeyFile& file : files) {
    if (file.size_bytes > merged_file_bytes_max) continue;
    std::vector<KeyFile>& alike = by_level[file.level];
    alike.push_back(file);
    if (alike.size() == key_files_to_merge) return alike;
  }
  return {};
}

}  // namespace

template <typename T>
Result<T> KeyLedger::explain(const catalog::Table& table, Result<T> read) {
  read = table::unless_overtaken(catalog_, table, std::move(read));
  if (read || read.error().is_transient() || read.error().kind == ErrorKind::needs_decision) return read;
  return fail(
      ErrorKind::corrupt,
      "a file of its idempotency keys cannot be read: {}. Restore it; if the table's location has changed, "
      "copy the folder _idempotency there. Or, to let retries repeat their rows, remove the table property "
      "{}",
      read.error().message, table::key_files_property);
}

Result<KeyLedger::Files> KeyLedger::live_files(const iceberg::TableMetadata& table) const {
  Files files = CALVE_TRY(table::read_key_files(table));
  std::erase_if(files, [&](const KeyFile& file) { return file.expires_at < clock_.now(); });
  return files;
}

Result<> KeyLedger::follow(const catalog::Table& table) {
  if (followed_ == table.metadata) return {};
  followed_.reset();
  files_ = CALVE_TRY(live_files(*table.metadata));
  for (const KeyFile& file : files_) {
    if (digests_.contains(file.id)) continue;
    const std::string location = file.location(*table.metadata);
    digests_.emplace(
        file.id, CALVE_TRY(in_context(location, KeyDigest::read(*CALVE_TRY(table.store->open(location))))));
  }
  std::erase_if(digests_, [&](const auto& digest) {
    return !touched_.contains(digest.first) && !std::ranges::contains(files_, digest.first, &KeyFile::id);
  });
  followed_ = table.metadata;
  return {};
}

Result<std::optional<KeyEntry>> KeyLedger::look_up(const catalog::Table& table, const KeyHash& hash) {
  CALVE_TRY(follow(table));
  for (const KeyFile& file : files_) {
    const KeyDigest& digest = digests_.at(file.id);
    if (!digest.may_have(hash)) continue;
    const auto opened = CALVE_TRY(table.store->open(file.location(*table.metadata)));
    for (KeyEntry& entry : CALVE_TRY(digest.find(hash, *opened))) {
      if (entry.expires_at >= clock_.now()) return std::move(entry);
    }
  }
  return std::nullopt;
}

Result<std::optional<KeyEntry>> KeyLedger::find(const catalog::Table& table, const KeyHash& hash) {
  return explain(table, look_up(table, hash));
}

Result<> KeyLedger::check_has_room(const iceberg::TableMetadata& table) const {
  int64_t keys = 0;
  int64_t bytes = 0;
  for (const KeyFile& file : CALVE_TRY(live_files(table))) {
    keys += file.key_count;
    bytes += file.size_bytes;
  }
  if (keys < keys_max && bytes < ledger_bytes_max) return {};
  return fail(ErrorKind::unavailable,
              "it remembers {}, and takes more only as those expire; send more records in each request, or "
              "shorten idempotency_window",
              format_count(keys, "idempotency key"));
}

Result<KeyFile> KeyLedger::write(const catalog::Table& table, std::vector<KeyEntry> entries, int32_t level) {
  KeyFile file{.id = random_.uuid(clock_.now()), .key_count = std::ssize(entries), .level = level};
  for (const KeyEntry& entry : entries) file.expires_at = std::max(file.expires_at, entry.expires_at);
  KeyDigest digest(entries);
  const std::string bytes = encode_key_file(std::move(entries));
  file.size_bytes = std::ssize(bytes);
  CALVE_TRY(table.store->write(file.location(*table.metadata), bytes));
  digests_.emplace(file.id, std::move(digest));
  return touched_[file.id] = file;
}

Result<> KeyLedger::merge(const catalog::Table& table) {
  merged_from_ = choose_to_merge(CALVE_TRY(live_files(*table.metadata)));
  if (merged_from_.empty()) return {};
  std::vector<KeyEntry> entries;
  for (const KeyFile& file : merged_from_) {
    for (KeyEntry& entry :
         CALVE_TRY(decode_key_file(CALVE_TRY(table.store->get(file.location(*table.metadata)))))) {
      if (entry.expires_at >= clock_.now()) entries.push_back(std::move(entry));
    }
  }
  merged_ = CALVE_TRY(write(table, std::move(entries), merged_from_[0].level + 1));
  return {};
}

Result<> KeyLedger::plan_next(const iceberg::TableMetadata& base) {
  const Files before = CALVE_TRY(table::read_key_files(base));
  // Another worker may have merged them first.
  const bool merges = merged_ && std::ranges::all_of(merged_from_, [&](const KeyFile& file) {
                        return std::ranges::contains(before, file);
                      });
  next_.clear();
  for (const KeyFile& file : before) {
    if (file.expires_at < clock_.now() || (merges && std::ranges::contains(merged_from_, file))) {
      touched_[file.id] = file;
    } else {
      next_.push_back(file);
    }
  }
  if (merges) next_.push_back(*merged_);
  next_.push_back(added_);
  return {};
}

Result<> KeyLedger::add_to(table::Commit& commit, const catalog::Table& table,
                           std::vector<KeyEntry> entries) {
  touched_.clear();
  merged_.reset();
  auto hashes = entries | std::views::transform(&KeyEntry::hash) | std::ranges::to<std::vector>();
  added_ = CALVE_TRY(write(table, std::move(entries), 0));
  // If it fails, as when another worker has just removed the files, a later commit merges them.
  std::ignore = merge(table);
  commit.promised_files.push_back(added_.location(*table.metadata));

  commit.precondition = [this, hashes = std::move(hashes),
                         other = std::move(commit.precondition)](const catalog::Table& base) -> Result<bool> {
    for (const KeyHash& hash : hashes) {
      if (CALVE_TRY(find(base, hash))) return false;
    }
    CALVE_TRY(plan_next(*base.metadata));
    return other ? other(base) : true;
  };
  commit.extras = [this](int64_t) {
    return iceberg::TableChange{
        .updates = {iceberg::SetProperties{{{std::string(table::key_files_property), to_json(next_)}}}}};
  };
  return {};
}

// No query reads these files, so they need no grace period. One that stays is an orphan.
void KeyLedger::tidy(const catalog::Table& table) {
  const Result<Files> listed = table::read_key_files(*table.metadata);
  for (const KeyFile& file : std::exchange(touched_, {}) | std::views::values) {
    if (listed && !std::ranges::contains(*listed, file))
      std::ignore = table.store->remove(file.location(*table.metadata));
  }
}

}  // namespace calve::push
