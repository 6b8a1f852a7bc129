#include "storage/bucket_store.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <ranges>

#include "base/retry.h"
#include "base/text.h"
#include "base/threads.h"

namespace calve::storage {
namespace {

// A longer outage is the caller's to wait out, which says so and holds no thread.
constexpr int attempts_max = 5;
constexpr Duration first_pause = 100ms;
constexpr Duration patience = 10s;
// A request costs as much time as a mebibyte does, and most files of a stream fit in one.
constexpr int64_t read_ahead_bytes = 1_MiB;
constexpr size_t removals_at_once = 8;

// One object, and the way to make requests about it.
struct Object {
  // Repeats `request`. Trouble that does not pass comes out as `lasting`.
  template <typename Request>
  auto call(std::string_view verb, const Request& request, ErrorKind lasting = ErrorKind::unavailable) const {
    Clock& clock = transfers->clock;
    const Duration deadline = clock.uptime() + patience;
    const auto is_passing = [](const auto& result) {
      return !result && result.error().kind == ErrorKind::unknown_outcome;
    };
    auto result = with_back_off(clock, attempts_max, first_pause, request, [&](const auto& tried) {
      return is_passing(tried) && clock.uptime() < deadline;
    });
    if (result) return result;
    if (is_passing(result)) result.error().kind = lasting;
    return in_context(fmt::format("cannot {} {}", verb, location), std::move(result));
  }

  [[nodiscard]] Result<BlobService::Bytes> get(std::optional<BlobService::Range> range) const {
    return call("read", [&] { return service->get(address, range); });
  }

  [[nodiscard]] Result<> replace(std::string_view bytes) const {
    return call("write", [&] { return service->put(address, bytes, /*if_absent=*/false); });
  }

  [[nodiscard]] Result<> put_if_absent(std::string_view bytes) const {
    int attempts = 0;
    Result<> put = call(
        "write", [&] { return ++attempts, service->put(address, bytes, /*if_absent=*/true); },
        ErrorKind::unknown_outcome);
    if (put || put.error().kind != ErrorKind::already_exists || attempts == 1) return put;
    // What is there may be the doing of an attempt whose answer was lost.
    const Result<BlobService::Bytes> stored = get(std::nullopt);
    if (!stored) return fail(ErrorKind::unknown_outcome, "{}", stored.error().message);
    return stored->bytes == bytes ? Result<>() : put;
  }

  std::shared_ptr<BlobService> service;
  std::shared_ptr<Transfers> transfers;
  std::string location;
  Address address;
};

class Writer final : public ObjectWriter {
 public:
  explicit Writer(Object object) : object_(std::move(object)) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() override {
    std::ignore = collect_receipts(/*waits=*/true);
    if (upload_) object_.service->end_upload(object_.address, *upload_, receipts_, is_complete_);
  }

  Result<> append(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    while (!bytes.empty()) {
      // A full part waits for the next byte, since an object of one part takes a third of the requests.
      if (filling_.size() == Transfers::part_bytes) CALVE_TRY(send_part());
      const std::string_view piece = bytes.substr(0, Transfers::part_bytes - filling_.size());
      filling_ += piece;
      bytes.remove_prefix(piece.size());
    }
    return {};
  }

  Result<> close() override {
    if (!upload_) return object_.replace(std::exchange(filling_, {}));
    CALVE_TRY(send_part());
    CALVE_TRY(collect_receipts(/*waits=*/true));
    const Result<> completed = object_.call(
        "write", [&] { return object_.service->complete_upload(object_.address, *upload_, receipts_); });
    if (!completed) {
      // An attempt whose answer was lost may have completed it, after which the upload is unknown.
      const Result<BlobService::Bytes> stored = object_.get(BlobService::Range{0, 1});
      if (!stored || stored->object_size != size_)
        return fail(ErrorKind::unavailable, "{}", completed.error().message);
    }
    is_complete_ = true;
    return {};
  }

  [[nodiscard]] size_t memory_bytes() const override { return filling_.capacity(); }

 private:
  Result<> send_part() {
    CALVE_TRY(collect_receipts(/*waits=*/false));
    if (!upload_) {
      upload_ =
          CALVE_TRY(object_.call("write", [&] { return object_.service->begin_upload(object_.address); }));
    }
    object_.transfers->part_slots.acquire();
    const auto bytes = std::make_shared<std::string>(std::exchange(filling_, {}));
    parts_.push_back(start_or_run([this, number = ++part_count_, bytes] {
      Result<std::string> receipt = object_.call(
          "write", [&] { return object_.service->upload_part(object_.address, *upload_, number, *bytes); });
      std::string().swap(*bytes);
      object_.transfers->part_slots.release();
      return receipt;
    }));
    return {};
  }

  // A failure sticks, since the object would lack that part.
  Result<> collect_receipts(bool waits) {
    for (; !parts_.empty() && (waits || parts_.front().wait_for(0s) == std::future_status::ready);
         parts_.pop_front()) {
      Result<std::string> receipt = parts_.front().get();
      if (receipt) {
        receipts_.push_back(*std::move(receipt));
      } else {
        status_ = fail(ErrorKind::unavailable, "{}", receipt.error().message);
      }
    }
    return status_;
  }

  Object object_;
  std::string filling_;
  int64_t size_ = 0;
  std::optional<std::string> upload_;
  int part_count_ = 0;
  std::deque<std::future<Result<std::string>>> parts_;
  std::vector<std::string> receipts_;
  Result<> status_;
  bool is_complete_ = false;
};

class Reader final : public ObjectReader {
 public:
  Reader(Object object, BlobService::Bytes start)
      : object_(std::move(object)), size_(start.object_size), window_(std::move(start.bytes)) {}

  [[nodiscard]] int64_t size() const override { return size_; }

  Result<> read_at(int64_t position, std::span<char> into) const override {
    const int64_t length = std::ssize(into);
    if (position < 0 || position + length > size_) return ends_early(position + length);
    if (length == 0 || copy_from_window(position, into)) return {};
    std::string bytes =
        CALVE_TRY(object_.get(BlobService::Range{position, std::max(length, read_ahead_bytes)})).bytes;
    if (bytes.size() < into.size()) return ends_early(position + length);
    bytes.copy(into.data(), into.size());
    if (length >= read_ahead_bytes) return {};
    const std::scoped_lock lock(mutex_);
    window_ = std::move(bytes);
    window_position_ = position;
    return {};
  }

 private:
  bool copy_from_window(int64_t position, std::span<char> into) const {
    const std::scoped_lock lock(mutex_);
    const int64_t skipped = position - window_position_;
    if (skipped < 0 || skipped + std::ssize(into) > std::ssize(window_)) return false;
    window_.copy(into.data(), into.size(), static_cast<size_t>(skipped));
    return true;
  }

  std::unexpected<Error> ends_early(int64_t end) const {
    return fail(ErrorKind::corrupt, "{} ends before byte {}", object_.location, end);
  }

  Object object_;
  int64_t size_;
  mutable std::mutex mutex_;
  mutable std::string window_;
  mutable int64_t window_position_ = 0;
};

class BucketStore final : public ObjectStore {
 public:
  BucketStore(std::shared_ptr<BlobService> service, std::shared_ptr<Transfers> transfers)
      : service_(std::move(service)), transfers_(std::move(transfers)) {}

  Result<std::unique_ptr<ObjectWriter>> create(const std::string& location) override {
    return std::make_unique<Writer>(CALVE_TRY(object_at(location)));
  }

  Result<> put(const std::string& location, std::string_view bytes, Put mode) override {
    const Object object = CALVE_TRY(object_at(location));
    return mode == Put::if_absent ? object.put_if_absent(bytes) : object.replace(bytes);
  }

  Result<std::unique_ptr<ObjectReader>> open(const std::string& location) override {
    Object object = CALVE_TRY(object_at(location));
    BlobService::Bytes start = CALVE_TRY(object.get(BlobService::Range{0, read_ahead_bytes}));
    return std::make_unique<Reader>(std::move(object), std::move(start));
  }

  Result<std::string> get(const std::string& location) override {
    return CALVE_TRY(CALVE_TRY(object_at(location)).get(std::nullopt)).bytes;
  }

  Result<> remove(const std::string& location) override {
    const Object object = CALVE_TRY(object_at(location));
    Result<> removed = object.call("delete", [&] { return service_->remove(object.address); });
    return removed || removed.error().kind == ErrorKind::not_found ? Result<>() : removed;
  }

  Result<> remove_all(std::span<const std::string> locations) override {
    for (const auto batch : locations | std::views::chunk(BlobService::batch_max)) {
      std::vector<Address> addresses;
      for (const std::string& location : batch) addresses.push_back(CALVE_TRY(object_at(location)).address);
      const bool has_one_bucket = std::ranges::all_of(
          addresses, [&](const Address& address) { return address.bucket == addresses[0].bucket; });
      if (addresses.size() == 1 || !has_one_bucket || !service_->remove_batch(addresses))
        CALVE_TRY(remove_concurrently(batch));
    }
    return {};
  }

  Result<std::vector<ObjectInfo>> list(const std::string& folder) override {
    const std::string prefix = folder.ends_with('/') ? folder : folder + '/';
    const Address address = CALVE_TRY(Address::parse(prefix));
    const Object all{service_, transfers_, prefix, address};
    std::vector<ObjectInfo> objects;
    std::string next;
    do {
      BlobService::Page page = CALVE_TRY(all.call("list", [&] { return service_->list(address, next); }));
      for (ObjectInfo& object : page.objects) {
        if (object.location.ends_with('/')) continue;  // Some tools mark a folder with one.
        object.location.replace(0, address.key.size(), prefix);
        objects.push_back(std::move(object));
      }
      next = std::move(page.next);
    } while (!next.empty());
    std::ranges::sort(objects, {}, &ObjectInfo::location);
    return objects;
  }

 private:
  Result<> remove_concurrently(std::span<const std::string> locations) {
    std::vector<std::future<Result<>>> shares;
    for (const auto share : locations | std::views::chunk(locations.size() / removals_at_once + 1))
      shares.push_back(start_or_run([=, this] { return ObjectStore::remove_all(share); }));
    for (auto& share : shares) CALVE_TRY(share.get());
    return {};
  }

  Result<Object> object_at(const std::string& location) const {
    Address address = CALVE_TRY(Address::parse(location));
    // A request without a key would be about the bucket itself.
    if (address.key.empty()) return fail(ErrorKind::unsupported, "{} names no object", location);
    return Object{service_, transfers_, location, std::move(address)};
  }

  std::shared_ptr<BlobService> service_;
  std::shared_ptr<Transfers> transfers_;
};

}  // namespace

std::optional<int64_t> size_in_content_range(std::string_view header) {
  return parse_number<int64_t>(header.substr(header.rfind('/') + 1));
}

std::shared_ptr<ObjectStore> make_bucket_store(std::shared_ptr<BlobService> service,
                                               std::shared_ptr<Transfers> transfers) {
  return std::make_shared<BucketStore>(std::move(service), std::move(transfers));
}

}  // namespace calve::storage
