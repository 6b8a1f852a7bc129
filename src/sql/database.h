#pragma once

#include <memory>

#include "sql/connection.h"
#include "sql/spill_folder.h"

namespace calve::sql {

struct DatabaseOptions {
  size_t memory_bytes_max;
  std::string time_zone = "UTC";
  // Its SQL can open no file and no socket, and can change no setting that would let it.
  bool is_confined = true;
  // Otherwise each query runs on the thread that asks for it, and on no other.
  bool has_own_threads = true;
};

// An empty in-memory database with a first connection. It loads no extensions, and spills to a private
// temporary folder, which goes when it does.
class Database {
 public:
  static Result<std::unique_ptr<Database>> open(const DatabaseOptions& options);

  Database() = default;
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] duckdb_database instance() const { return instance_; }
  Connection& connection() { return connection_; }

 private:
  std::unique_ptr<SpillFolder> spill_folder_;
  duckdb_database instance_ = nullptr;
  Connection connection_;
};

}  // namespace calve::sql
