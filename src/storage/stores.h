#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/bucket_store.h"

namespace calve::storage {

// Serves every vendor's buckets, and connects to each vendor on first use.
std::shared_ptr<BlobService> make_services(const Options& options);
// Serves local files itself, and buckets through `service`.
std::shared_ptr<ObjectStore> make_store(std::shared_ptr<BlobService> service,
                                        std::shared_ptr<Transfers> transfers);

// Refuses, with `unsupported` and a message that ends with `remedy`, all that is not in one of the folders.
std::shared_ptr<ObjectStore> confine(std::shared_ptr<ObjectStore> store, std::vector<std::string> folders,
                                     std::string remedy);

}  // namespace calve::storage
