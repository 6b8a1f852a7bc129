#include "files/inflate.h"

#include <algorithm>
#include <bit>

#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

namespace calve::files {
namespace {

// Feeds a decompressor, and holds it to the limit.
class InflatingStream : public ByteStream {
 public:
  InflatingStream(std::unique_ptr<ByteStream> compressed, const Options& options)
      : compressed_(std::move(compressed)),
        limits_{.expansion_max = options.expansion_max,
                .expansion_allowance_bytes = options.expansion_allowance_bytes} {}
  InflatingStream(const InflatingStream&) = delete;
  InflatingStream& operator=(const InflatingStream&) = delete;

  Result<size_t> read(std::span<char> into) final {
    while (true) {
      if (unread_.empty()) {
        buffer_.clear();
        CALVE_TRY(compressed_->append_to(buffer_, 256_KiB));
        unread_ = buffer_;
        if (unread_.empty() && is_between_parts_) return 0;
      }
      const Step step = CALVE_TRY(advance(unread_, into.first(std::min(into.size(), piece_bytes))));
      unread_.remove_prefix(step.taken);
      is_between_parts_ = step.ends_part;
      CALVE_TRY(check_expansion(taken_ += step.taken, given_ += step.given, limits_));
      if (step.given > 0) return step.given;
      if (step.taken == 0 && !step.ends_part)
        return fail(ErrorKind::invalid, "the compressed data is cut short");
    }
  }

  [[nodiscard]] double progress() const final { return compressed_->progress(); }

 protected:
  struct Step {
    size_t taken;
    size_t given;
    bool ends_part;
  };

 private:
  virtual Result<Step> advance(std::string_view from, std::span<char> into) = 0;

  std::unique_ptr<ByteStream> compressed_;
  Options limits_;
  std::string buffer_;
  std::string_view unread_;
  uint64_t taken_ = 0;
  uint64_t given_ = 0;
  bool is_between_parts_ = false;
};

class GzipStream final : public InflatingStream {
 public:
  GzipStream(std::unique_ptr<ByteStream> compressed, const Options& options)
      : InflatingStream(std::move(compressed), options) {
    constexpr int with_gzip_header = 16;
    CALVE_CHECK(inflateInit2(&state_, MAX_WBITS + with_gzip_header) == Z_OK);
  }
  ~GzipStream() override { inflateEnd(&state_); }

 private:
  Result<Step> advance(std::string_view from, std::span<char> into) override {
    state_.avail_in = from.size();
    state_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(from.data()));
    state_.avail_out = into.size();
    state_.next_out = reinterpret_cast<Bytef*>(into.data());
    const int outcome = ::inflate(&state_, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
      return fail(ErrorKind::invalid, "the gzip data is damaged: {}",
                  state_.msg != nullptr ? state_.msg : zError(outcome));
    }
    const Step step{from.size() - state_.avail_in, into.size() - state_.avail_out, outcome == Z_STREAM_END};
    if (step.ends_part) inflateReset(&state_);
    return step;
  }

  z_stream state_{};
};

class ZstdStream final : public InflatingStream {
 public:
  ZstdStream(std::unique_ptr<ByteStream> compressed, const Options& options)
      : InflatingStream(std::move(compressed), options) {
    // Every ordinary level makes do with 8 MiB.
    const size_t window_bytes = std::clamp(options.memory_bytes / 2, 8_MiB, 1_GiB);
    ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, std::bit_width(window_bytes) - 1);
  }

 private:
  Result<Step> advance(std::string_view from, std::span<char> into) override {
    ZSTD_inBuffer in{.size = from.size(), .pos = 0};
    in.src = from.begin();
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const size_t outcome = ZSTD_decompressStream(state_.get(), &out, &in);
    if (ZSTD_getErrorCode(outcome) == ZSTD_error_frameParameter_windowTooLarge) {
      return fail(ErrorKind::invalid,
                  "the zstd data needs too much memory; compress it without --long or --ultra");
    }
    if (ZSTD_isError(outcome) != 0) {
      return fail(ErrorKind::invalid, "the zstd data is damaged: {}", ZSTD_getErrorName(outcome));
    }
    return Step{in.pos, out.pos, outcome == 0};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

Compression compression_of(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return Compression::gzip;
  // pzstd begins with a frame that is to be skipped.
  if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18"))
    return Compression::zstd;
  return Compression::none;
}

Result<std::optional<std::string>> inflate(Compression compression, std::string_view bytes,
                                           size_t bytes_max) {
  const auto stream =
      inflating(compression, stream_of(object_in_memory(bytes)), {.expansion_allowance_bytes = SIZE_MAX});
  std::string text;
  for (bool has_more = true; has_more;) {
    const size_t wanted = std::max(text.size(), 4 * bytes.size());
    has_more = CALVE_TRY(stream->append_to(text, std::min(wanted, bytes_max - text.size()) + 1));
    if (text.size() > bytes_max) return std::nullopt;
  }
  return text;
}

std::unique_ptr<ByteStream> inflating(Compression compression, std::unique_ptr<ByteStream> compressed,
                                      const Options& options) {
  if (compression == Compression::gzip) return std::make_unique<GzipStream>(std::move(compressed), options);
  if (compression == Compression::zstd) return std::make_unique<ZstdStream>(std::move(compressed), options);
  return compressed;
}

Result<> check_expansion(uint64_t stored_bytes, uint64_t expanded_bytes, const Options& options) {
  if (expanded_bytes <= options.expansion_allowance_bytes ||
      expanded_bytes / options.expansion_max <= stored_bytes) {
    return {};
  }
  return fail(
      ErrorKind::invalid,
      "it expands to more than {} and {} times its size, which is the limit; load the data uncompressed",
      format_bytes(options.expansion_allowance_bytes), options.expansion_max);
}

}  // namespace calve::files
