#include "gateway/watcher.h"

#include <condition_variable>

#include "base/log.h"
#include "base/threads.h"
#include "gateway/settings_file.h"
#include "service/text_file.h"

namespace calve::gateway {

Result<std::unique_ptr<Watcher>> Watcher::start(std::filesystem::path file, std::string text,
                                                Settings settings, Records& records, Fleet& fleet) {
  auto watcher = std::make_unique<Watcher>(std::move(file), std::move(text), records, fleet);
  fleet.set_draining(CALVE_TRY(records.draining()));
  watcher->apply(std::move(settings));
  watcher->start_checks();
  watcher->checks_.clear();  // Which waits for them.
  watcher->cluster_thread_ = watcher->repeat([self = watcher.get()] {
    self->read_file();
    self->start_checks();
  });
  watcher->store_thread_ = watcher->repeat([self = watcher.get()] { self->read_drains(); });
  return watcher;
}

std::jthread Watcher::repeat(std::function<void()> job) {
  return std::jthread([this, job = std::move(job)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, settings()->check_interval, [&] { return stop.stop_requested(); }))
      job();
  });
}

void Watcher::apply(Settings settings) {
  fleet_.configure(connect_clusters(settings), settings.removal_grace);
  settings_ = std::make_shared<const Settings>(std::move(settings));
}

void Watcher::read_file() {
  const Result<std::string> text = service::read_small_file(file_);
  if (text == text_) return file_complaint_.clear();
  Result<Settings> edited =
      text.and_then([&](const std::string& read) { return parse_settings(read, file_); });
  if (!edited) {
    if (std::exchange(file_complaint_, edited.error().message) != edited.error().message)
      log::error("the gateway keeps its old settings: {}", file_complaint_);
    return;
  }
  text_ = *text;
  file_complaint_.clear();
  apply(*std::move(edited));
  log::info("the gateway has read {} again; only 'listen', 'tls', 'access' and the warehouse need a restart",
            file_.string());
}

void Watcher::read_drains() {
  const Result<std::set<std::string>> draining = records_.draining();
  if (draining) {
    fleet_.set_draining(*draining);
  } else if (!is_store_down_) {
    log::warning("cannot see which clusters are draining, so they stay as they are: {}",
                 draining.error().message);
  }
  is_store_down_ = !draining;
}

void Watcher::start_checks() {
  std::erase_if(checks_,
                [](const auto& check) { return check.second.wait_for(0s) == std::future_status::ready; });
  for (const ClusterHandle& cluster : fleet_.configured()) {
    if (checks_.contains(cluster->id())) continue;
    checks_[cluster->id()] =
        start_or_run([this, cluster] { fleet_.record_check(*cluster, cluster->check()); });
  }
}

}  // namespace calve::gateway
