#include "files/avro_source.h"

#include "avro/container.h"

namespace calve::files {
namespace {

constexpr size_t avro_header_bytes_max = 16_MiB;
constexpr size_t avro_sync_bytes = 16;

// To a load, a damaged file is bad input.
template <typename T>
Result<T> as_invalid(Result<T> result) {
  if (!result) result.error().kind = ErrorKind::invalid;
  return result;
}

// A container's first bytes, and a reader of its header.
struct AvroStart {
  std::string bytes;
  std::optional<avro::ContainerReader> reader;

  static Result<std::shared_ptr<const AvroStart>> read(ByteStream& stream) {
    auto start = std::make_shared<AvroStart>();
    while (true) {
      const bool has_more = CALVE_TRY(stream.append_to(start->bytes, std::max(64_KiB, start->bytes.size())));
      auto opened = avro::ContainerReader::open(start->bytes);
      if (!opened && has_more && start->bytes.size() < avro_header_bytes_max) continue;
      start->reader = CALVE_TRY(as_invalid(std::move(opened)));
      return start;
    }
  }
};

class AvroCursor final : public Cursor {
 public:
  AvroCursor(const InputFile& file, std::unique_ptr<ByteStream> stream,
             std::shared_ptr<const AvroStart> start)
      : file_(file),
        stream_(std::move(stream)),
        start_(std::move(start)),
        buffer_(start_->reader->blocks()) {}

  Result<std::optional<Piece>> next() override { return in_context(file_.input.name, next_piece()); }

 private:
  // Blocks are compressed, so a piece takes fewer of their bytes.
  Result<std::optional<Piece>> next_piece() {
    const int64_t first_place = records_ + 1;
    size_t size = 0;
    while (size < piece_bytes / 8) {
      const size_t block_bytes =
          CALVE_TRY(in_context(fmt::format("record {}", records_ + 1), fetch_block(size)));
      if (block_bytes == 0) break;
      size += block_bytes;
    }
    if (size == 0) return std::nullopt;
    Piece piece{[&file = file_, start = start_, blocks = buffer_.substr(0, size), first_place] {
                  return in_context(file.input.name,
                                    split_blocks(*start->reader, blocks, first_place, *file.options));
                },
                stream_->progress()};
    buffer_.erase(0, size);
    return piece;
  }

  // Makes sure that the buffer holds the block at `offset`, and gives its size; 0 at the end.
  Result<size_t> fetch_block(size_t offset) {
    constexpr size_t two_longs_bytes = 20;
    CALVE_TRY(fill_to(offset + two_longs_bytes));
    if (buffer_.size() == offset) return 0;
    avro::Decoder frame(std::string_view(buffer_).substr(offset));
    const auto count = static_cast<uint64_t>(frame.read_long());
    const auto stored_bytes = static_cast<uint64_t>(frame.read_long());
    if (!frame.ok() || count > INT32_MAX) return fail(ErrorKind::invalid, "the Avro file is damaged");
    if (stored_bytes > block_bytes_max(*file_.options)) {
      return fail(ErrorKind::invalid, "a block is damaged, or larger than the limit of {}",
                  format_bytes(block_bytes_max(*file_.options)));
    }
    const size_t end = buffer_.size() - frame.rest().size() + stored_bytes + avro_sync_bytes;
    CALVE_TRY(fill_to(end));
    if (buffer_.size() < end) return fail(ErrorKind::invalid, "the Avro file is cut short");
    records_ += static_cast<int64_t>(count);
    return end - offset;
  }

  Result<bool> fill_to(size_t size) {
    return buffer_.size() >= size ? true
                                  : stream_->append_to(buffer_, std::max(size - buffer_.size(), 256_KiB));
  }

  static size_t block_bytes_max(const Options& options) {
    return std::max(options.memory_bytes / 2, 2 * options.record_bytes_max);
  }

  static Result<Records> split_blocks(const avro::ContainerReader& reader, std::string_view blocks,
                                      int64_t first_place, const Options& options) {
    Records records;
    const auto place = [&] { return first_place + std::ssize(records.places); };
    const Result<> outcome =
        reader.read_blocks(blocks, block_bytes_max(options), [&](avro::Decoder& in) -> Result<> {
          const std::string_view before = in.rest();
          in.skip(reader.schema().root());
          if (!in.ok()) return {};
          const std::string_view record = before.substr(0, before.size() - in.rest().size());
          if (record.size() > options.record_bytes_max) {
            return fail(ErrorKind::invalid, "it is larger than the limit of {}",
                        format_bytes(options.record_bytes_max));
          }
          records.values.open() += record;
          records.values.close();
          records.places.push_back(place());
          return check_expansion(
              blocks.size(), records.values.open().size() + records.places.size() * sizeof(int64_t), options);
        });
    CALVE_TRY(as_invalid(in_context(fmt::format("record {}", place()), outcome)));
    return records;
  }

  const InputFile& file_;
  std::unique_ptr<ByteStream> stream_;
  std::shared_ptr<const AvroStart> start_;
  std::string buffer_;
  int64_t records_ = 0;
};

class AvroSource final : public Source {
 public:
  AvroSource(InputFile file, const std::string& schema)
      : file_(std::move(file)), description_{file_.input.name, "record", file_.bytes, schema} {}

  [[nodiscard]] const Description& description() const override { return description_; }

  [[nodiscard]] Result<std::unique_ptr<Cursor>> read() const override {
    auto stream = CALVE_TRY(in_context(description_.name, file_.open_stream()));
    auto start = CALVE_TRY(in_context(description_.name, AvroStart::read(*stream)));
    if (start->reader->metadata().at("avro.schema") != description_.avro_schema) {
      return fail(ErrorKind::invalid, "{}: the file changed while it was being read", description_.name);
    }
    return std::make_unique<AvroCursor>(file_, std::move(stream), std::move(start));
  }

 private:
  InputFile file_;
  Description description_;
};

}  // namespace

Result<std::unique_ptr<Source>> avro_source(InputFile file) {
  const auto start = CALVE_TRY(AvroStart::read(*CALVE_TRY(file.open_stream())));
  return std::make_unique<AvroSource>(std::move(file), start->reader->metadata().at("avro.schema"));
}

}  // namespace calve::files
