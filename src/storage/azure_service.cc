#include <map>
#include <mutex>

#include <azure/core/http/curl_transport.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs/blob_container_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>

#include "base/encoding.h"
#include "base/text.h"
#include "base/variables.h"
#include "net/http.h"
#include "storage/blob_service.h"

namespace calve::storage {
namespace {

namespace blobs = Azure::Storage::Blobs;
using Azure::Core::Context;

constexpr Duration request_patience = 1min;

// A location chooses the host, and credentials must go to no other than Azure's.
bool is_azures(std::string_view host) {
  return std::ranges::any_of(std::array{".core.windows.net", ".core.chinacloudapi.cn",
                                        ".core.usgovcloudapi.net", ".fabric.microsoft.com"},
                             [&](std::string_view ending) { return host.ends_with(ending); });
}

Azure::Core::IO::MemoryBodyStream body_of(std::span<const char> bytes) {
  return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

Error translate(const Azure::Core::RequestFailedException& error, const Address& address) {
  const int status = static_cast<int>(error.StatusCode);
  const std::string& code = error.ErrorCode;
  if (code == "BlobNotFound") return {ErrorKind::not_found, "there is no such object"};
  if (code == "BlobAlreadyExists" || code == "ConditionNotMet")
    return {ErrorKind::already_exists, "it already exists"};
  if (code == "ContainerNotFound") {
    return {ErrorKind::unavailable,
            fmt::format("there is no container {}; create it, or correct the location", address.bucket)};
  }
  if (code.contains("EncryptionScope")) {
    return {
        ErrorKind::unavailable,
        fmt::format("Azure cannot encrypt it ({}); check storage.azure.encryption_scope", printable(code))};
  }
  if (status == 401 || status == 403) {
    return {ErrorKind::unavailable,
            fmt::format("Azure denies access ({}); check storage.azure.account_key or sas_token, or give "
                        "this identity the role Storage Blob Data Contributor",
                        printable(code))};
  }
  if (status == 0) {
    return {ErrorKind::unknown_outcome,
            fmt::format("Azure does not answer ({}); check the account's name, or storage.azure.endpoint",
                        printable(excerpt(error.what(), 200)))};
  }
  return {net::is_passing(status) ? ErrorKind::unknown_outcome : ErrorKind::unavailable,
          fmt::format("Azure answers HTTP {} {}", status, printable(code))};
}

class AzureService final : public BlobService {
 public:
  explicit AzureService(const Options& options) : options_(options.azure), ca_file_(options.ca_file) {
    if (!options_.account_key.empty() || !options_.sas_token.empty()) return;
    options_.account_key = variable("AZURE_STORAGE_KEY");
    options_.sas_token = variable("AZURE_STORAGE_SAS_TOKEN");
  }

  Result<> put(const Address& address, std::string_view bytes, bool if_absent) override {
    return send(address,
                [&](const blobs::BlobContainerClient& container, const Context& context) -> Result<> {
                  blobs::UploadBlockBlobOptions options;
                  if (if_absent) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
                  auto body = body_of(bytes);
                  container.GetBlockBlobClient(address.key).Upload(body, options, context);
                  return {};
                });
  }

  Result<Bytes> get(const Address& address, std::optional<Range> range) override {
    return send(
        address, [&](const blobs::BlobContainerClient& container, const Context& context) -> Result<Bytes> {
          blobs::DownloadBlobOptions options;
          if (range) options.Range = Azure::Core::Http::HttpRange{range->position, range->length};
          try {
            const auto download = container.GetBlobClient(address.key).Download(options, context).Value;
            const std::vector<uint8_t> bytes = download.BodyStream->ReadToEnd(context);
            return Bytes{{bytes.begin(), bytes.end()}, download.BlobSize};
          } catch (const Azure::Core::RequestFailedException& error) {
            if (error.StatusCode != Azure::Core::Http::HttpStatusCode::RangeNotSatisfiable) throw;
            return Bytes{};
          }
        });
  }

  Result<> remove(const Address& address) override {
    return send(address,
                [&](const blobs::BlobContainerClient& container, const Context& context) -> Result<> {
                  container.DeleteBlob(address.key, {}, context);
                  return {};
                });
  }

  Result<Page> list(const Address& prefix, const std::string& page) override {
    return send(
        prefix, [&](const blobs::BlobContainerClient& container, const Context& context) -> Result<Page> {
          blobs::ListBlobsOptions options;
          if (!prefix.key.empty()) options.Prefix = prefix.key;
          if (!page.empty()) options.ContinuationToken = page;
          options.Include = blobs::Models::ListBlobsIncludeFlags::Metadata;
          const blobs::ListBlobsPagedResponse listed = container.ListBlobs(options, context);
          Page found{.next = listed.NextPageToken.ValueOr("")};
          for (const blobs::Models::BlobItem& blob : listed.Blobs) {
            if (blob.Details.Metadata.contains("hdi_isfolder")) continue;
            const auto modified =
                static_cast<std::chrono::system_clock::time_point>(blob.Details.LastModified);
            found.objects.push_back({blob.Name, blob.BlobSize, std::chrono::floor<Duration>(modified)});
          }
          return found;
        });
  }

  // Blocks need no upload to belong to, and Azure drops those that are never committed.
  Result<std::string> begin_upload(const Address& /*address*/) override { return ""; }
  void end_upload(const Address& /*address*/, const std::string& /*upload*/,
                  std::span<const std::string> /*receipts*/, bool /*is_complete*/) override {}

  Result<std::string> upload_part(const Address& address, const std::string& /*upload*/, int number,
                                  std::string_view bytes) override {
    return send(
        address,
        [&](const blobs::BlobContainerClient& container, const Context& context) -> Result<std::string> {
          std::string block = to_base64(fmt::format("{:06}", number));
          auto body = body_of(bytes);
          container.GetBlockBlobClient(address.key).StageBlock(block, body, {}, context);
          return block;
        });
  }

  Result<> complete_upload(const Address& address, const std::string& /*upload*/,
                           std::span<const std::string> receipts) override {
    return send(address,
                [&](const blobs::BlobContainerClient& container, const Context& context) -> Result<> {
                  container.GetBlockBlobClient(address.key)
                      .CommitBlockList({receipts.begin(), receipts.end()}, {}, context);
                  return {};
                });
  }

 private:
  template <typename Call>
  std::invoke_result_t<Call, const blobs::BlobContainerClient&, const Context&> send(const Address& address,
                                                                                     const Call& call) try {
    return call(CALVE_TRY(container_of(address)),
                Context().WithDeadline(std::chrono::system_clock::now() + request_patience));
  } catch (const Azure::Core::RequestFailedException& error) {
    return std::unexpected(translate(error, address));
  } catch (const Azure::Core::Credentials::AuthenticationException&) {
    return fail(ErrorKind::unavailable,
                "there are no Azure credentials that work; set storage.azure.account_key or sas_token, or "
                "AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or give the machine an identity");
  } catch (const Azure::Core::OperationCancelledException&) {
    return fail(ErrorKind::unknown_outcome, "Azure did not answer in time");
  } catch (const std::exception& error) {
    return fail(ErrorKind::unavailable, "{}; check storage.azure", printable(excerpt(error.what(), 200)));
  }

  Result<blobs::BlobContainerClient> container_of(const Address& address) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = containers_.find(address.bucket); known != containers_.end()) return known->second;
    return containers_.emplace(address.bucket, CALVE_TRY(connect(address.bucket))).first->second;
  }

  Result<blobs::BlobContainerClient> connect(const std::string& bucket) const {
    const size_t at = bucket.find('@');
    std::string host = bucket.substr(at + 1);
    if (!is_azures(host)) return fail(ErrorKind::unsupported, "{} is not one of Azure's hosts", host);
    if (const size_t kind = host.find(".dfs."); kind != std::string::npos) host.replace(kind, 5, ".blob.");
    const std::string url = fmt::format(
        "{}/{}", options_.endpoint.empty() ? "https://" + host : options_.endpoint, bucket.substr(0, at));

    Azure::Core::Http::CurlTransportOptions transport;
    transport.CAInfo = ca_file_.empty() ? net::system_authorities() : ca_file_;
    transport.ConnectionTimeout =
        std::chrono::duration_cast<std::chrono::milliseconds>(net::connect_patience);
    transport.NoSignal = true;
    transport.EnableCurlSslCaching = false;  // The SDK leaks that cache with each connection.
    if (net::is_on_loopback(url)) transport.Proxy = "";
    blobs::BlobClientOptions options;
    options.Transport.Transport = std::make_shared<Azure::Core::Http::CurlTransport>(transport);
    options.Retry.MaxRetries = 0;
    if (!options_.encryption_scope.empty()) options.EncryptionScope = options_.encryption_scope;

    if (const std::string& token = options_.sas_token; !token.empty()) {
      return blobs::BlobContainerClient(url + (token.starts_with('?') ? "" : "?") + token, options);
    }
    if (!options_.account_key.empty()) {
      return blobs::BlobContainerClient(url,
                                        std::make_shared<Azure::Storage::StorageSharedKeyCredential>(
                                            host.substr(0, host.find('.')), options_.account_key),
                                        options);
    }
    Azure::Core::Credentials::TokenCredentialOptions identity;
    identity.Transport = options.Transport;
    return blobs::BlobContainerClient(
        url, std::make_shared<Azure::Identity::DefaultAzureCredential>(identity), options);
  }

  AzureOptions options_;
  std::string ca_file_;
  std::mutex mutex_;
  std::map<std::string, blobs::BlobContainerClient> containers_;
};

}  // namespace

std::shared_ptr<BlobService> make_azure_service(const Options& options) {
  return std::make_shared<AzureService>(options);
}

}  // namespace calve::storage
