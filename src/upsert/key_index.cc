#include "upsert/key_index.h"

#include <algorithm>

#include <xxhash.h>

namespace calve::upsert {
namespace {

void kill(IndexedFile& file, uint64_t position) {
  if (position >= file.is_live.size() || !file.is_live[position]) return;
  file.is_live[position] = false;
  --file.live_count;
}

bool same_file(RowAddress left, RowAddress right) { return left.file == right.file; }

uint64_t as_number(RowAddress row) { return uint64_t{row.file} << 32 | row.position; }

}  // namespace

KeyIndex::KeyIndex(const IndexLimits& limits)
    : hash_mask_(limits.hash_mask),
      slots_(
          [this](RowAddress row) {
            return by_number_[row.file] != nullptr && by_number_[row.file]->is_live[row.position];
          },
          limits.memory) {}

KeyHash KeyIndex::hash_of(std::string_view key) const {
  return XXH3_64bits(key.data(), key.size()) & hash_mask_;
}

IndexedFile& KeyIndex::add_file(iceberg::DataFile description, IndexedFile::Kind kind) {
  std::unique_ptr<IndexedFile>& file = by_location_[description.location];
  CALVE_CHECK(!file);
  description.metrics = std::vector<iceberg::ColumnMetrics>();
  file = std::make_unique<IndexedFile>(by_number_.size(), std::move(description), kind, disk_);
  return *by_number_.emplace_back(file.get());
}

Result<> KeyIndex::add_rows(IndexedFile& file, std::span<const Note> notes) {
  if (file.is_live.size() + notes.size() > UINT32_MAX) {
    return fail(ErrorKind::unsupported, "{} has more rows than the key index takes from one file",
                file.description.location);
  }
  CALVE_TRY(file.notes.append(notes));
  std::vector<HashedRow> rows;
  rows.reserve(notes.size());
  auto position = static_cast<uint32_t>(file.is_live.size());
  file.is_live.resize(position + notes.size(), true);
  for (const Note& note : notes) {
    if (note.key.empty()) {
      file.is_live[position++] = false;
    } else {
      rows.push_back({hash_of(note.key), {file.number, position++}});
    }
  }
  file.live_count += rows.size();
  return slots_.insert(rows);
}

void KeyIndex::drop_files(const std::function<bool(const IndexedFile&)>& is_gone) {
  std::erase_if(by_location_, [&](const auto& entry) {
    const bool goes = is_gone(*entry.second);
    if (goes) by_number_[entry.second->number] = nullptr;
    return goes;
  });
}

IndexedFile* KeyIndex::file_at(std::string_view location) const {
  const auto found = by_location_.find(location);
  return found == by_location_.end() ? nullptr : found->second.get();
}

std::vector<IndexedFile*> KeyIndex::files() const {
  return by_location_ | std::views::values |
         std::views::transform([](const auto& file) { return file.get(); }) | std::ranges::to<std::vector>();
}

void KeyIndex::retire(std::vector<RowAddress> rows) {
  if (!std::ranges::is_sorted(rows, {}, as_number)) std::ranges::sort(rows, {}, as_number);
  std::vector<uint32_t> positions;
  for (const auto of_file : std::views::chunk_by(rows, same_file)) {
    IndexedFile& file = file_of(of_file.front());
    positions.clear();
    for (const RowAddress row : of_file) kill(file, positions.emplace_back(row.position));
    // Joining whole sets is linear, where adding to one of thousands of rows moves half of them each time.
    if (file.kind == IndexedFile::Kind::rows)
      file.retired |= iceberg::Positions(positions.size(), positions.data());
  }
}

void KeyIndex::retire(IndexedFile& file, const iceberg::Positions& rows) {
  for (const uint64_t position : rows) kill(file, position);
  file.retired |= rows;
}

bool KeyIndex::set_deleted(IndexedFile& file, iceberg::Positions deleted) {
  if (!file.deleted.isSubset(deleted)) return false;
  for (const uint64_t position : deleted - file.deleted) kill(file, position);
  file.deleted = std::move(deleted);
  return true;
}

Result<> KeyIndex::find(std::span<const std::string_view> keys, const Visitor& visit, Among among) {
  std::vector<KeyHash> hashes(keys.size());
  std::ranges::transform(keys, hashes.begin(), [&](std::string_view key) { return hash_of(key); });
  std::vector<Candidate> candidates = CALVE_TRY(slots_.find(hashes));
  if (among == Among::staged)
    std::erase_if(candidates, [&](const Candidate& each) { return !file_of(each.row).is_staged; });
  std::ranges::sort(candidates, {}, [](const Candidate& each) { return as_number(each.row); });

  std::vector<uint32_t> positions;
  for (const auto of_file : std::views::chunk_by(
           candidates, [](auto left, auto right) { return same_file(left.row, right.row); })) {
    positions.clear();
    for (const Candidate& each : of_file) positions.push_back(each.row.position);
    CALVE_TRY(file_of(of_file.front().row).notes.read(positions, [&](size_t at, const Note& note) {
      const auto [row, index] = of_file[static_cast<ptrdiff_t>(at)];
      if (note.key == keys[index]) visit(index, row, note);
    }));
  }
  return {};
}

Result<> KeyIndex::for_each_row(const IndexedFile& file, const Visitor& visit) {
  constexpr size_t rows_at_once = 65'536;
  std::vector<uint32_t> positions;
  for (uint32_t position = 0; position < file.is_live.size();) {
    for (positions.clear(); position < file.is_live.size() && positions.size() < rows_at_once; ++position) {
      if (file.is_live[position]) positions.push_back(position);
    }
    CALVE_TRY(file.notes.read(
        positions, [&](size_t at, const Note& note) { visit(0, {file.number, positions[at]}, note); }));
  }
  return {};
}

size_t KeyIndex::live_rows() const {
  size_t count = 0;
  for (const auto& [location, file] : by_location_) count += file->live_count;
  return count;
}

size_t KeyIndex::memory_bytes() const {
  size_t bytes = slots_.memory_bytes() + by_number_.capacity() * sizeof(void*);
  for (const auto& [location, file] : by_location_) {
    bytes += sizeof *file + 2 * location.size() + file->notes.memory_bytes() + file->is_live.capacity() / 8 +
             file->deleted.getSizeInBytes() + file->retired.getSizeInBytes();
  }
  return bytes;
}

}  // namespace calve::upsert
