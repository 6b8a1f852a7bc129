#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "iceberg/table_metadata.h"
#include "storage/delegating_service.h"
#include "storage/stores.h"

namespace calve::catalog {

// Iceberg's FileIO properties, such as "s3.access-key-id", by the prefix of the locations that they are for.
using StoreSettings = std::map<std::string, iceberg::Properties>;

// Where the tables of an outside catalog get their stores.
struct StoreSource {
  storage::Options own_options;
  std::shared_ptr<storage::BlobService> own_service;
  std::shared_ptr<storage::ObjectStore> own_store;
  std::shared_ptr<storage::Transfers> transfers;
  std::function<std::shared_ptr<storage::BlobService>(const storage::Options&)> connect =
      storage::make_services;
};

// Calve's own options, with the credentials in `settings` instead of its own. Anything else that it has
// been configured with stays.
storage::Options with_settings(storage::Options options, const iceberg::Properties& settings);

// One table's way to its bucket, by the credentials that its catalog hands out. They are renewed halfway
// through their life, so a file can be open for longer than that.
class VendedService final : public storage::DelegatingService {
 public:
  VendedService(std::shared_ptr<const StoreSource> source, std::function<Result<StoreSettings>()> fetch,
                const Clock& clock)
      : source_(std::move(source)), fetch_(std::move(fetch)), clock_(clock) {}

  // Takes these if renewal is due.
  void offer(const StoreSettings& settings);

  Result<std::shared_ptr<storage::BlobService>> service_for(const storage::Address& address) override;

 private:
  struct Connected {
    storage::Options options;
    std::shared_ptr<storage::BlobService> service;
  };
  void take(const StoreSettings& settings);

  std::shared_ptr<const StoreSource> source_;
  std::function<Result<StoreSettings>()> fetch_;
  const Clock& clock_;
  std::mutex mutex_;
  std::map<std::string, Connected> by_prefix_;
  Instant renew_at_;
  Instant expires_at_;
};

}  // namespace calve::catalog
