#include <atomic>
#include <map>
#include <mutex>

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/DeleteObjectsRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include "base/text.h"
#include "base/variables.h"
#include "net/http.h"
#include "storage/blob_service.h"

namespace calve::storage {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;
using Aws::S3::S3Error;

// Leaves finding them to `net`, whose one chain keeps them fresh for the whole process.
class FoundCredentials final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit FoundCredentials(net::AwsCredentials given) : given_(std::move(given)) {}

  [[nodiscard]] Result<net::AwsCredentials> find() const {
    return given_.key_id.empty() ? net::find_aws_credentials() : given_;
  }
  Aws::Auth::AWSCredentials GetAWSCredentials() override {
    const net::AwsCredentials found = find().value_or(net::AwsCredentials{});
    return {found.key_id, found.secret, found.session_token};
  }

 private:
  net::AwsCredentials given_;
};

// A request's body that is not copied.
class Body final : private Aws::Utils::Stream::PreallocatedStreamBuf, public Aws::IOStream {
 public:
  explicit Body(std::span<const char> bytes)
      : PreallocatedStreamBuf(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
                              bytes.size()),
        Aws::IOStream(this) {}
};

Error translate(const S3Error& error, const Address& address) {
  const int status = static_cast<int>(error.GetResponseCode());
  const std::string& code = error.GetExceptionName();
  const auto is = [&](std::initializer_list<std::string_view> codes) {
    return std::ranges::contains(codes, code);
  };
  if (is({"NoSuchKey"})) return {ErrorKind::not_found, "there is no such object"};
  if (status == 412) return {ErrorKind::already_exists, "it already exists"};
  if (is({"NoSuchBucket"})) {
    return {ErrorKind::unavailable,
            fmt::format("there is no bucket {}; create it, or correct the location", address.bucket)};
  }
  // The rest of these answers quotes the key or the request.
  if (is({"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId"})) {
    return {ErrorKind::unavailable,
            fmt::format("S3 refuses the credentials ({}); check storage.s3.access_key_id and "
                        "secret_access_key, or the AWS_ variables or profile",
                        code)};
  }
  const std::string detail = printable(excerpt(error.GetMessage(), 300));
  if (code.starts_with("KMS.") || fold_case(detail).contains("kms")) {
    return {ErrorKind::unavailable,
            fmt::format(
                "S3 cannot encrypt it ({}); check storage.s3.kms_key, and that these credentials may use it",
                detail)};
  }
  if (is({"AccessDenied"})) {
    return {ErrorKind::unavailable,
            "S3 denies access; allow these credentials s3:GetObject, s3:PutObject, s3:DeleteObject, "
            "s3:ListBucket and s3:AbortMultipartUpload there"};
  }
  if (status < 0) {
    return {ErrorKind::unknown_outcome,
            fmt::format("S3 does not answer ({}); check storage.s3.endpoint", detail)};
  }
  const bool is_passing =
      error.ShouldRetry() || net::is_passing(status) || status == 200 || is({"ConditionalRequestConflict"});
  return {is_passing ? ErrorKind::unknown_outcome : ErrorKind::unavailable,
          fmt::format("S3 answers HTTP {} {}: {}", status, printable(code), detail)};
}

// As a bucket does that has Object Lock with a default retention.
bool demands_checksum(const S3Error& error) {
  return error.GetExceptionName() == "MissingContentMD5" ||
         (error.GetExceptionName() == "InvalidRequest" &&
          fold_case(error.GetMessage()).contains("content-md5"));
}

class S3Service final : public BlobService {
 public:
  explicit S3Service(const Options& options)
      : options_(options.s3),
        ca_file_(options.ca_file),
        credentials_(std::make_shared<FoundCredentials>(options.s3.credentials)) {
    net::start_aws_sdk();
    for (const char* name : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
      if (options_.endpoint.empty()) options_.endpoint = variable(name);
    }
    if (options_.region.empty()) options_.region = net::find_aws_region();
    if (options_.region.empty()) options_.region = "us-east-1";
    if (ca_file_.empty()) ca_file_ = variable("AWS_CA_BUNDLE");
  }

  Result<> put(const Address& address, std::string_view bytes, bool if_absent) override {
    auto request = encrypted(about<model::PutObjectRequest>(address));
    set_body(request, bytes);
    if (if_absent) request.SetIfNoneMatch("*");
    CALVE_TRY(send(address, [&](const S3Client& client) { return client.PutObject(request); }));
    return {};
  }

  Result<Bytes> get(const Address& address, std::optional<Range> range) override {
    auto request = about<model::GetObjectRequest>(address);
    if (range)
      request.SetRange(fmt::format("bytes={}-{}", range->position, range->position + range->length - 1));
    bool is_past_the_end = false;
    auto result = send(address, [&](const S3Client& client) {
      auto outcome = client.GetObject(request);
      is_past_the_end = !outcome.IsSuccess() && static_cast<int>(outcome.GetError().GetResponseCode()) == 416;
      return outcome;
    });
    if (is_past_the_end) return Bytes{};
    if (!result) return std::unexpected(std::move(result).error());
    Bytes got{std::string(static_cast<size_t>(result->GetContentLength()), '\0')};
    if (!result->GetBody().read(got.bytes.data(), std::ssize(got.bytes)))
      return fail(ErrorKind::unknown_outcome, "S3's answer broke off");
    got.object_size = size_in_content_range(result->GetContentRange()).value_or(std::ssize(got.bytes));
    return got;
  }

  Result<> remove(const Address& address) override {
    CALVE_TRY(send(address, [&](const S3Client& client) {
      return client.DeleteObject(about<model::DeleteObjectRequest>(address));
    }));
    return {};
  }

  bool remove_batch(std::span<const Address> addresses) override {
    model::Delete objects;
    for (const Address& address : addresses) {
      // XML would change white space and control characters, and so name another object.
      if (!std::ranges::all_of(address.key, [](char byte) { return byte > ' ' && byte <= '~'; }))
        return false;
      objects.AddObjects(model::ObjectIdentifier().WithKey(address.key));
    }
    model::DeleteObjectsRequest request;
    request.WithBucket(addresses.front().bucket).WithDelete(std::move(objects.WithQuiet(true)));
    // Many compatible stores insist on this, and not on the checksum that the SDK adds.
    using Aws::Utils::HashingUtils;
    request.SetAdditionalCustomHeaderValue(
        "content-md5", HashingUtils::Base64Encode(HashingUtils::CalculateMD5(request.SerializePayload())));
    const auto result =
        send(addresses.front(), [&](const S3Client& client) { return client.DeleteObjects(request); });
    return result && result->GetErrors().empty();
  }

  Result<Page> list(const Address& prefix, const std::string& page) override {
    model::ListObjectsV2Request request;
    request.WithBucket(prefix.bucket).WithPrefix(prefix.key);
    if (!page.empty()) request.SetContinuationToken(page);
    const auto result =
        CALVE_TRY(send(prefix, [&](const S3Client& client) { return client.ListObjectsV2(request); }));
    Page found{.next = result.GetIsTruncated() ? result.GetNextContinuationToken() : ""};
    for (const model::Object& object : result.GetContents()) {
      found.objects.push_back(
          {object.GetKey(), object.GetSize(), from_epoch_millis(object.GetLastModified().Millis())});
    }
    return found;
  }

  Result<std::string> begin_upload(const Address& address) override {
    auto request = encrypted(about<model::CreateMultipartUploadRequest>(address));
    request.SetContentType(content_type);
    return CALVE_TRY(
               send(address, [&](const S3Client& client) { return client.CreateMultipartUpload(request); }))
        .GetUploadId();
  }

  Result<std::string> upload_part(const Address& address, const std::string& upload, int number,
                                  std::string_view bytes) override {
    auto request = about<model::UploadPartRequest>(address);
    set_body(request.WithUploadId(upload).WithPartNumber(number), bytes);
    return CALVE_TRY(send(address, [&](const S3Client& client) { return client.UploadPart(request); }))
        .GetETag();
  }

  Result<> complete_upload(const Address& address, const std::string& upload,
                           std::span<const std::string> receipts) override {
    model::CompletedMultipartUpload parts;
    for (int number = 0; const std::string& receipt : receipts)
      parts.AddParts(model::CompletedPart().WithPartNumber(++number).WithETag(receipt));
    auto request = about<model::CompleteMultipartUploadRequest>(address);
    request.WithUploadId(upload).WithMultipartUpload(std::move(parts));
    CALVE_TRY(send(address, [&](const S3Client& client) { return client.CompleteMultipartUpload(request); }));
    return {};
  }

  void end_upload(const Address& address, const std::string& upload,
                  std::span<const std::string> /*receipts*/, bool is_complete) override {
    if (is_complete) return;
    std::ignore = send(address, [&](const S3Client& client) {
      return client.AbortMultipartUpload(
          about<model::AbortMultipartUploadRequest>(address).WithUploadId(upload));
    });
  }

 private:
  static constexpr const char* content_type = "application/octet-stream";

  template <typename Request>
  static Request about(const Address& address) {
    Request request;
    request.WithBucket(address.bucket).WithKey(address.key);
    return request;
  }

  void set_body(auto& request, std::string_view bytes) const {
    if (sends_checksums_) {
      using Aws::Utils::HashingUtils;
      Body copy(bytes);
      request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(copy)));
    }
    request.SetBody(std::make_shared<Body>(bytes));
    request.SetContentLength(std::ssize(bytes));
    request.SetContentType(content_type);
  }

  template <typename Request>
  [[nodiscard]] Request encrypted(Request request) const {
    if (!options_.encryption.empty()) {
      request.SetServerSideEncryption(
          model::ServerSideEncryptionMapper::GetServerSideEncryptionForName(options_.encryption));
    }
    if (!options_.kms_key.empty()) request.SetSSEKMSKeyId(options_.kms_key);
    return request;
  }

  template <typename Call>
  auto send(const Address& address, const Call& call)
      -> Result<std::decay_t<decltype(call(std::declval<S3Client&>()).GetResult())>> {
    CALVE_TRY(credentials_->find());
    auto outcome = call(*client_for(address.bucket));
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    if (demands_checksum(outcome.GetError())) {
      sends_checksums_ = true;
      return fail(ErrorKind::unknown_outcome, "S3 asks for a checksum ({})",
                  printable(excerpt(outcome.GetError().GetMessage(), 300)));
    }
    const auto& headers = outcome.GetError().GetResponseHeaders();
    if (const auto region = headers.find("x-amz-bucket-region");
        region != headers.end() && move_bucket(address.bucket, region->second)) {
      return fail(ErrorKind::unknown_outcome, "the bucket is in {}; set storage.s3.region",
                  printable(region->second));
    }
    return std::unexpected(translate(outcome.GetError(), address));
  }

  // True if that is news.
  bool move_bucket(const std::string& bucket, const std::string& region) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(regions_[bucket], region) != region;
  }

  std::shared_ptr<S3Client> client_for(const std::string& bucket) {
    const std::scoped_lock lock(mutex_);
    const std::string& region = regions_.try_emplace(bucket, options_.region).first->second;
    std::shared_ptr<S3Client>& client = clients_[region];
    if (!client) client = std::make_shared<S3Client>(credentials_, nullptr, configuration(region));
    return client;
  }

  [[nodiscard]] Aws::S3::S3ClientConfiguration configuration(const std::string& region) const {
    Aws::S3::S3ClientConfiguration settings(
        Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
    settings.region = region;
    settings.endpointOverride = options_.endpoint;
    settings.useVirtualAddressing = !options_.has_path_style.value_or(!options_.endpoint.empty());
    settings.caFile = ca_file_.empty() ? net::system_authorities() : ca_file_;
    settings.allowSystemProxy = !net::is_on_loopback(options_.endpoint);
    settings.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
    settings.connectTimeoutMs = net::connect_patience / 1ms;
    settings.requestTimeoutMs = net::silence_patience / 1ms;
    settings.maxConnections = 128;
    settings.disableExpectHeader = true;
    // Many compatible stores refuse the checksums that the SDK would add by itself.
    settings.checksumConfig = {Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED,
                               Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED};
    return settings;
  }

  S3Options options_;
  std::string ca_file_;
  std::shared_ptr<FoundCredentials> credentials_;
  std::atomic<bool> sends_checksums_ = false;  // Only once asked to, as MD5 is slow.
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;                // By bucket.
  std::map<std::string, std::shared_ptr<S3Client>> clients_;  // By region.
};

}  // namespace

std::shared_ptr<BlobService> make_s3_service(const Options& options) {
  return std::make_shared<S3Service>(options);
}

}  // namespace calve::storage
