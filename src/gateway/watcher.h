#pragma once

#include <atomic>
#include <filesystem>
#include <future>
#include <thread>

#include "gateway/fleet.h"
#include "gateway/records.h"

namespace calve::gateway {

// Keeps the settings and the fleet up to date with the file, the drain records and the clusters' health,
// until it is destroyed. No request waits for any of those.
class Watcher {
 public:
  // `text` is that of `file`, and gave `settings`. Returns once each cluster has been checked.
  static Result<std::unique_ptr<Watcher>> start(std::filesystem::path file, std::string text,
                                                Settings settings, Records& records, Fleet& fleet);
  Watcher(std::filesystem::path file, std::string text, Records& records, Fleet& fleet)
      : file_(std::move(file)), text_(std::move(text)), records_(records), fleet_(fleet) {}

  // Thread-safe.
  [[nodiscard]] std::shared_ptr<const Settings> settings() const { return settings_.load(); }

 private:
  void apply(Settings settings);
  void read_file();
  void read_drains();
  void start_checks();
  std::jthread repeat(std::function<void()> job);

  std::filesystem::path file_;
  std::string text_;  // Of the settings in force.
  Records& records_;
  Fleet& fleet_;
  std::atomic<std::shared_ptr<const Settings>> settings_;
  std::string file_complaint_;  // So that each is logged once.
  bool is_store_down_ = false;
  // By cluster. Each has its own thread, so that one that hangs delays no other.
  std::map<std::string, std::future<void>> checks_;
  std::jthread cluster_thread_;
  std::jthread store_thread_;
};

}  // namespace calve::gateway
