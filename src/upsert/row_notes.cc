#include "upsert/row_notes.h"

#include <algorithm>

#include "avro/decoder.h"
#include "avro/encoder.h"
#include "base/units.h"

namespace calve::upsert {
namespace {

// A look-up reads and passes over half a block on average, and each block takes 16 bytes of memory.
constexpr size_t notes_per_block = 16;
// Reading this much more costs about what another system call would.
constexpr uint64_t gap_bytes_max = 4_KiB;
constexpr uint64_t read_bytes_max = 128_KiB;

// A note begins with the length of its key, shifted to make room for these.
enum Flag : int64_t { has_order = 1, has_more = 2, flag_limit = 4 };

void encode(const Note& note, avro::Encoder& out) {
  const bool needs_more = !note.place.empty() || note.row_id >= 0 || note.inherits_order;
  out.write_long(std::ssize(note.key) * flag_limit | (note.order.empty() ? 0 : has_order) |
                 (needs_more ? has_more : 0));
  out.write_fixed(note.key);
  if (!note.order.empty()) out.write_bytes(note.order);
  if (!needs_more) return;
  out.write_bytes(note.place);
  out.write_long(note.row_id);
  out.write_boolean(note.inherits_order);
}

[[gnu::always_inline]] inline Note decode(avro::Decoder& in) {
  const int64_t head = in.read_long();
  Note note{in.read_fixed(head / flag_limit)};
  if ((head & has_order) != 0) note.order = in.read_bytes();
  if ((head & has_more) == 0) return note;
  note.place = in.read_bytes();
  note.row_id = in.read_long();
  note.inherits_order = in.read_boolean();
  return note;
}

}  // namespace

RowNotes::~RowNotes() {
  for (const ScratchFile::Extent extent : extents_) disk_.release(extent);
}

Result<> RowNotes::append(std::span<const Note> notes) {
  avro::Encoder out;
  std::vector<Block> blocks;
  uint32_t end = blocks_.empty() ? 0 : blocks_.back().end;
  for (const auto block : std::views::chunk(notes, notes_per_block)) {
    const size_t offset = out.bytes().size();
    for (const Note& note : block) encode(note, out);
    blocks.push_back({offset, static_cast<uint32_t>(out.bytes().size() - offset), end += block.size()});
  }
  const ScratchFile::Extent extent = extents_.emplace_back(CALVE_TRY(disk_.write(out.bytes())));
  for (const Block& block : blocks) blocks_.push_back({extent.offset + block.offset, block.size, block.end});
  return {};
}

Result<> RowNotes::read(std::span<const uint32_t> positions,
                        const std::function<void(size_t, const Note&)>& visit) const {
  std::vector<const Block*> homes;
  homes.reserve(positions.size());
  for (auto block = blocks_.begin(); const uint32_t position : positions) {
    // Blocks are full but for the last of each append, so the one sought is seldom far past this guess.
    if (position >= block->end)
      block += std::min<ptrdiff_t>((position - block->end) / notes_per_block, blocks_.end() - block - 1);
    while (position >= block->end) ++block;
    homes.push_back(&*block);
  }

  std::string window;
  for (size_t index = 0; index < positions.size();) {
    const uint64_t begin = homes[index]->offset;
    uint64_t end = begin + homes[index]->size;
    size_t last = index;
    for (; last + 1 < homes.size(); ++last) {
      const Block& next = *homes[last + 1];
      const bool is_near =
          next.offset >= end && next.offset - end <= gap_bytes_max && end - begin < read_bytes_max;
      if (&next != homes[last] && !is_near) break;
      end = next.offset + next.size;
    }
    if (window.size() < end - begin) window.resize(end - begin);
    CALVE_TRY(disk_.read(begin, std::span(window).first(end - begin)));

    while (index <= last) {
      const Block* block = homes[index];
      avro::Decoder in(std::string_view(window).substr(block->offset - begin, block->size));
      for (uint32_t position = block == blocks_.data() ? 0 : (block - 1)->end;
           index <= last && homes[index] == block; ++position) {
        const Note note = decode(in);
        for (; index <= last && positions[index] == position; ++index) visit(index, note);
      }
    }
  }
  return {};
}

}  // namespace calve::upsert
