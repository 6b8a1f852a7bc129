#include "files/compound_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include "base/text.h"
#include "files/text_decoding.h"

namespace calve::files {
namespace {

using Object = std::shared_ptr<const storage::ObjectReader>;
using Sectors = std::vector<uint32_t>;

constexpr uint32_t last_sector_number = 0xFFFF'FFFA;  // Those above it mark the end of a chain, or no entry.

struct CompoundHeader {
  std::array<char, 30> before_sizes;
  uint16_t sector_shift;
  std::array<char, 12> before_tables;
  uint32_t table_sector_count;
  uint32_t first_directory_sector;
  uint32_t transaction;
  uint32_t small_stream_bytes_end;
  uint32_t first_small_table_sector;
  uint32_t small_table_sector_count;
  uint32_t first_index_sector;
  uint32_t index_sector_count;
  std::array<uint32_t, 109> first_table_sectors;
};
static_assert(sizeof(CompoundHeader) == 512 && std::endian::native == std::endian::little);

struct DirectoryEntry {
  std::array<char16_t, 32> name;
  uint32_t name_size_and_type;
  uint32_t left;
  uint32_t right;
  uint32_t child;
  std::array<char, 36> before_place;
  uint32_t first_sector;
  uint32_t size;
  uint32_t size_high;
};
static_assert(sizeof(DirectoryEntry) == 128);

std::unexpected<Error> broken_compound_file() {
  return fail(ErrorKind::invalid, "the workbook is damaged or cut short; save or download it again");
}

template <typename Item>
Result<> read_items(const storage::ObjectReader& object, int64_t position, std::span<Item> items) {
  if (position + static_cast<int64_t>(items.size_bytes()) > object.size()) return broken_compound_file();
  return object.read_at(position, {reinterpret_cast<char*>(items.data()), items.size_bytes()});
}

// Some sectors of an object, as one.
class SectorChain final : public storage::ObjectReader {
 public:
  SectorChain(Object whole, int64_t start, int64_t sector_bytes, Sectors sectors,
              int64_t size_max = INT64_MAX)
      : whole_(std::move(whole)),
        start_(start),
        sector_bytes_(sector_bytes),
        sectors_(std::move(sectors)),
        size_(std::min(size_max, std::ssize(sectors_) * sector_bytes)) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  Result<> read_at(int64_t position, std::span<char> into) const override {
    if (position + std::ssize(into) > size_) return broken_compound_file();
    while (!into.empty()) {
      size_t index = position / sector_bytes_;
      const int64_t from = start_ + sectors_[index] * sector_bytes_ + position % sector_bytes_;
      // Most follow one another, and are read together.
      int64_t run = sector_bytes_ - position % sector_bytes_;
      for (; run < std::ssize(into) && sectors_[index + 1] == sectors_[index] + 1; ++index)
        run += sector_bytes_;
      run = std::min(run, std::ssize(into));
      CALVE_TRY(read_items(*whole_, from, into.first(run)));
      into = into.subspan(run);
      position += run;
    }
    return {};
  }

 private:
  Object whole_;
  int64_t start_;
  int64_t sector_bytes_;
  Sectors sectors_;
  int64_t size_;
};

Result<Sectors> read_table(const storage::ObjectReader& object) {
  Sectors table(object.size() / sizeof(uint32_t));
  CALVE_TRY(read_items(object, 0, std::span(table)));
  return table;
}

// A table gives the sector after each.
Result<Sectors> follow_chain(const Sectors& table, uint32_t first) {
  Sectors chain;
  for (uint32_t sector = first; sector <= last_sector_number; sector = table[sector]) {
    if (sector >= table.size() || chain.size() == table.size()) return broken_compound_file();
    chain.push_back(sector);
  }
  return chain;
}

class CompoundFile {
 public:
  explicit CompoundFile(Object file) : file_(std::move(file)) {}

  // The entries at the top, by their names in folded case.
  Result<std::map<std::string, DirectoryEntry>> open() {
    CALVE_TRY(read_items(*file_, 0, std::span(&header_, 1)));
    if (header_.sector_shift != 9 && header_.sector_shift != 12) return broken_compound_file();
    table_ = CALVE_TRY(read_table(*join(CALVE_TRY(table_sectors()))));
    const Object directory = CALVE_TRY(chain_from(header_.first_directory_sector));
    CALVE_TRY(read_items(*directory, 0, std::span(&root_, 1)));

    std::map<std::string, DirectoryEntry> entries;
    std::set<uint32_t> seen;
    for (Sectors waiting{root_.child}; !waiting.empty();) {
      const uint32_t number = waiting.back();
      waiting.pop_back();
      if (number > last_sector_number || !seen.insert(number).second) continue;
      DirectoryEntry entry{};
      CALVE_TRY(read_items(*directory, number * int64_t{sizeof entry}, std::span(&entry, 1)));
      std::string name;
      append_utf16(name, {entry.name.begin(), std::ranges::find(entry.name, 0)});
      entries.emplace(fold_case(name), entry);
      waiting.insert(waiting.end(), {entry.left, entry.right});
    }
    return entries;
  }

  [[nodiscard]] Result<Object> stream_of(const DirectoryEntry& entry) const {
    if (entry.size >= header_.small_stream_bytes_end) return chain_from(entry.first_sector, entry.size);
    // Small streams lie in small sectors, within the root's stream.
    constexpr int64_t small_sector_bytes = 64;
    const Sectors small_table =
        CALVE_TRY(read_table(*CALVE_TRY(chain_from(header_.first_small_table_sector))));
    return std::make_shared<SectorChain>(CALVE_TRY(chain_from(root_.first_sector)), 0, small_sector_bytes,
                                         CALVE_TRY(follow_chain(small_table, entry.first_sector)),
                                         entry.size);
  }

 private:
  [[nodiscard]] int64_t sector_bytes() const { return int64_t{1} << header_.sector_shift; }

  [[nodiscard]] Object join(Sectors sectors, int64_t size_max = INT64_MAX) const {
    return std::make_shared<SectorChain>(file_, sector_bytes(), sector_bytes(), std::move(sectors), size_max);
  }

  [[nodiscard]] Result<Object> chain_from(uint32_t first, int64_t size_max = INT64_MAX) const {
    Sectors chain = CALVE_TRY(follow_chain(table_, first));
    if (std::ssize(chain) * sector_bytes() > file_->size()) return broken_compound_file();
    return join(std::move(chain), size_max);
  }

  // The header lists the first ones, and a chain of index sectors the rest.
  [[nodiscard]] Result<Sectors> table_sectors() const {
    const int64_t bytes_described = sector_bytes() / 4 * sector_bytes();
    const size_t count = std::min<size_t>(header_.table_sector_count, file_->size() / bytes_described + 1);
    Sectors sectors(header_.first_table_sectors.begin(), header_.first_table_sectors.end());
    for (uint32_t next = header_.first_index_sector; sectors.size() < count;) {
      const Sectors index = CALVE_TRY(read_table(*join({next})));
      sectors.insert(sectors.end(), index.begin(), index.end() - 1);
      next = index.back();
    }
    sectors.resize(count);
    return sectors;
  }

  Object file_;
  CompoundHeader header_{};
  DirectoryEntry root_{};
  Sectors table_;
};

}  // namespace

Result<std::pair<std::string, std::shared_ptr<const storage::ObjectReader>>> open_compound_stream(
    std::shared_ptr<const storage::ObjectReader> file, std::initializer_list<std::string_view> names) {
  CompoundFile compound(std::move(file));
  const auto entries = CALVE_TRY(compound.open());
  for (const std::string_view name : names) {
    const auto found = entries.find(std::string(name));
    if (found != entries.end()) return std::pair(found->first, CALVE_TRY(compound.stream_of(found->second)));
  }
  return {};
}

}  // namespace calve::files
