#pragma once

#include <memory>
#include <string>

#include "kafka/client.h"

namespace calve::kafka {

class Handle;

// Writes records in transactions, each of which also commits offsets of a group. Its calls wait. After a
// failure it can only be destroyed. Not thread-safe.
class Producer {
 public:
  // `name` is that of the group and of the transactions. It ends any earlier producer of that name, and
  // aborts what that has left open.
  static Result<std::unique_ptr<Producer>> open(const ClientOptions& options, std::string name);
  Producer(std::unique_ptr<Handle> handle, std::string name);
  ~Producer();

  // One that keeps its records for good, since old ones would otherwise be deleted as they arrive.
  Result<> create_topic(const std::string& topic, int32_t partitions);

  // With the record's own timestamp.
  Result<> send(const Partition& partition, const Record& record);
  Result<> commit(const Positions& offsets);

 private:
  Result<> begin();

  std::unique_ptr<Handle> handle_;
  std::string name_;
  bool has_begun_ = false;
};

}  // namespace calve::kafka
