#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "storage/object_store.h"

namespace calve::gateway {

// One address before several Trino clusters, served until it is destroyed. Requests in hand are answered
// first.
class Gateway {
 public:
  // It follows the edits of `file`. Keys and its own records are in the warehouse; it needs no catalog.
  static Result<std::unique_ptr<Gateway>> start(const std::filesystem::path& file,
                                                const std::shared_ptr<storage::ObjectStore>& store,
                                                const std::string& warehouse);
  virtual ~Gateway() = default;

  [[nodiscard]] virtual std::string url() const = 0;
};

}  // namespace calve::gateway
