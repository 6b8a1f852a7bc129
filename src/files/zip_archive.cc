#include "files/zip_archive.h"

#include <algorithm>

#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_zip.h>
#include <zlib.h>

#include "base/text.h"
#include "files/inflate.h"

namespace calve::files {
namespace {

constexpr size_t zip_entries_max = 65'535;

// An object as minizip reads it. The store's own error is kept, so that an outage does not pass for damage.
class Minizip {
 public:
  explicit Minizip(std::shared_ptr<const storage::ObjectReader> object) : object_(std::move(object)) {}
  Minizip(const Minizip&) = delete;
  Minizip& operator=(const Minizip&) = delete;
  ~Minizip() {
    mz_zip_close(handle_);
    mz_zip_delete(&handle_);
  }

  Result<> open() { return check(mz_zip_open(handle_, &stream_, MZ_OPEN_MODE_READ)); }
  [[nodiscard]] void* handle() const { return handle_; }

  Result<const mz_zip_file*> entry() {
    mz_zip_file* info = nullptr;
    CALVE_TRY(check(mz_zip_entry_get_info(handle_, &info)));
    if (info->compressed_size < 0 || info->uncompressed_size < 0) CALVE_TRY(check(MZ_FORMAT_ERROR));
    return info;
  }

  [[nodiscard]] Result<> check(int32_t code) const {
    if (!status_ || code >= 0) return status_;
    return fail(ErrorKind::invalid, "the workbook is damaged or cut short; save or download it again");
  }

 private:
  struct Stream {
    mz_stream header;
    Minizip* owner;
  };

  static Minizip& owner_of(void* stream) { return *static_cast<Stream*>(stream)->owner; }

  static mz_stream_vtbl* functions() {
    static mz_stream_vtbl table{
        .is_open = [](void*) -> int32_t { return MZ_OK; },
        .read = [](void* stream, void* into,
                   int32_t size) { return owner_of(stream).read(static_cast<char*>(into), size); },
        .tell = [](void* stream) { return owner_of(stream).position_; },
        .seek = [](void* stream, int64_t offset,
                   int32_t origin) { return owner_of(stream).seek(offset, origin); },
    };
    return &table;
  }

  // minizip asks for a few bytes at a time, and each read may be a request to a bucket.
  int32_t read(char* into, int32_t size) {
    size = static_cast<int32_t>(std::clamp<int64_t>(size, 0, object_->size() - position_));
    if (position_ < window_start_ || position_ + size > window_start_ + std::ssize(window_)) {
      window_start_ = position_;
      window_.resize(std::min(std::max<int64_t>(size, 256_KiB), object_->size() - position_));
      if (status_ && !window_.empty()) status_ = object_->read_at(position_, window_);
    }
    if (!status_) return MZ_READ_ERROR;
    window_.copy(into, size, position_ - window_start_);
    position_ += size;
    return size;
  }

  int32_t seek(int64_t offset, int32_t origin) {
    const int64_t base = origin == MZ_SEEK_SET ? 0 : origin == MZ_SEEK_CUR ? position_ : object_->size();
    if (offset < -base || offset > object_->size() - base) return MZ_SEEK_ERROR;
    position_ = base + offset;
    return MZ_OK;
  }

  std::shared_ptr<const storage::ObjectReader> object_;
  Stream stream_{{functions(), nullptr}, this};
  void* handle_ = mz_zip_create();
  int64_t position_ = 0;
  int64_t window_start_ = 0;
  std::string window_;
  Result<> status_;
};

class ZipEntryStream final : public ByteStream {
 public:
  explicit ZipEntryStream(std::shared_ptr<const storage::ObjectReader> archive) : zip_(std::move(archive)) {}

  Result<> open(ZipEntry entry) {
    CALVE_TRY(zip_.open());
    CALVE_TRY(zip_.check(mz_zip_goto_entry(zip_.handle(), entry.position)));
    const mz_zip_file* info = CALVE_TRY(zip_.entry());
    if ((info->flag & MZ_ZIP_FLAG_ENCRYPTED) != 0) {
      return fail(ErrorKind::invalid, "it is protected by a password; save a copy without one");
    }
    // Workbooks use no other methods, and some of those take any amount of memory.
    if (info->compression_method != MZ_COMPRESS_METHOD_STORE &&
        info->compression_method != MZ_COMPRESS_METHOD_DEFLATE) {
      return zip_.check(MZ_SUPPORT_ERROR);
    }
    size_ = info->uncompressed_size;
    stated_checksum_ = info->crc;
    return zip_.check(mz_zip_entry_read_open(zip_.handle(), /*raw=*/0, /*password=*/nullptr));
  }

  Result<size_t> read(std::span<char> into) override {
    const int32_t size = mz_zip_entry_read(zip_.handle(), into.data(),
                                           static_cast<int32_t>(std::min(into.size(), piece_bytes)));
    CALVE_TRY(zip_.check(size));
    given_ += size;
    checksum_ = crc32(checksum_, reinterpret_cast<const Bytef*>(into.data()), size);
    // The limit on expansion rests on the stated size.
    if (given_ > size_ || (size == 0 && checksum_ != stated_checksum_)) CALVE_TRY(zip_.check(MZ_CRC_ERROR));
    return size;
  }

  [[nodiscard]] double progress() const override {
    return size_ == 0 ? 1 : static_cast<double>(given_) / static_cast<double>(size_);
  }

 private:
  Minizip zip_;
  int64_t size_ = 0;
  int64_t given_ = 0;
  uLong stated_checksum_ = 0;
  uLong checksum_ = 0;
};

}  // namespace

Result<std::map<std::string, ZipEntry>> list_zip(std::shared_ptr<const storage::ObjectReader> archive,
                                                 const Options& options) {
  const int64_t archive_bytes = archive->size();
  Minizip zip(std::move(archive));
  CALVE_TRY(zip.open());
  std::map<std::string, ZipEntry> entries;
  uint64_t expanded_bytes = 0;
  for (int32_t code = mz_zip_goto_first_entry(zip.handle()); code != MZ_END_OF_LIST;
       code = mz_zip_goto_next_entry(zip.handle())) {
    CALVE_TRY(zip.check(code));
    const mz_zip_file* info = CALVE_TRY(zip.entry());
    CALVE_TRY(check_expansion(archive_bytes, expanded_bytes += info->uncompressed_size, options));
    if (entries.size() == zip_entries_max)
      return fail(ErrorKind::invalid, "it has more than {} parts", format_count(zip_entries_max));
    std::string name = fold_case(info->filename);
    std::ranges::replace(name, '\\', '/');
    entries[name] = {mz_zip_get_entry(zip.handle()), std::min(info->compressed_size, archive_bytes)};
  }
  return entries;
}

Result<std::unique_ptr<ByteStream>> open_zip_entry(std::shared_ptr<const storage::ObjectReader> archive,
                                                   ZipEntry entry) {
  auto stream = std::make_unique<ZipEntryStream>(std::move(archive));
  CALVE_TRY(stream->open(entry));
  return stream;
}

}  // namespace calve::files
