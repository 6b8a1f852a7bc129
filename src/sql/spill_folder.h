#pragma once

#include <filesystem>
#include <memory>

#include "base/result.h"

namespace calve::sql {

// A private folder for DuckDB, which goes when this does. DuckDB's files have names, so a killed process
// leaves rows in it; a lock tells such a folder from one in use.
class SpillFolder {
 public:
  // In the temporary folder, which the first call clears of abandoned ones.
  static Result<std::unique_ptr<SpillFolder>> make();
  static void remove_abandoned(const std::filesystem::path& parent);

  SpillFolder(std::filesystem::path path, int lock) : path_(std::move(path)), lock_(lock) {}
  SpillFolder(const SpillFolder&) = delete;
  SpillFolder& operator=(const SpillFolder&) = delete;
  ~SpillFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lock_;  // A descriptor of the folder; negative where the file system has no locks.
};

}  // namespace calve::sql
