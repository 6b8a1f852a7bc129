#include <condition_variable>

#include "base/threads.h"
#include "control/control.h"
#include "control/record.h"

namespace calve::control {
namespace {

constexpr Duration ticket_renewal = 1500ms;
constexpr Duration ticket_life = 6s;
constexpr Duration ticket_poll_max = 200ms;

// A file whose name says when it joined the queue, and whose age says whether its owner lives.
class Ticket final : public Turn {
 public:
  Ticket(std::shared_ptr<storage::ObjectStore> store, std::string folder, const std::string& id)
      : store_(std::move(store)),
        folder_(std::move(folder)),
        location_(fmt::format("{}/{}.json", folder_, id)) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() override {
    renewer_ = {};
    std::ignore = store_->remove(location_);
  }

  Result<> join() {
    renewer_ = try_thread([this](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any never;
      while (!never.wait_for(lock, stop, ticket_renewal, [&] { return stop.stop_requested(); }))
        std::ignore = renew();
    });
    return renewer_.joinable() ? renew() : no_more_threads();
  }

  // Ages go by the store's clock alone.
  Result<bool> is_first() {
    const std::vector<storage::ObjectInfo> tickets = CALVE_TRY(store_->list(folder_));
    const auto own = std::ranges::find(tickets, storage::file_name(location_), [](const auto& ticket) {
      return storage::file_name(ticket.location);
    });
    if (own == tickets.end()) return renew().transform([] { return false; });
    for (const storage::ObjectInfo& earlier : std::ranges::subrange(tickets.begin(), own)) {
      if (!earlier.location.ends_with(".json")) continue;
      if (own->modified - earlier.modified < ticket_life) return false;
      CALVE_TRY(store_->remove(earlier.location));
    }
    return true;
  }

 private:
  Result<> renew() {
    return store_->put(location_, text_of({{"version", record_version}}), storage::Put::replace_unsynced);
  }

  std::shared_ptr<storage::ObjectStore> store_;
  std::string folder_;
  std::string location_;
  std::jthread renewer_;
};

}  // namespace

Result<std::unique_ptr<Turn>> Control::take_turn(const std::string& uuid, Duration patience, Clock& clock,
                                                 Random& random) {
  auto ticket =
      std::make_unique<Ticket>(store_, maintenance_folder(uuid) + "/turns",
                               fmt::format("{:020}-{:016x}", epoch_micros(clock.now()), random.next()));
  CALVE_TRY(ticket->join());
  const Duration began = clock.uptime();
  while (!CALVE_TRY(ticket->is_first())) {
    const Duration waited = clock.uptime() - began;
    if (waited > patience)
      return fail(ErrorKind::unavailable, "it is waiting for another writer, such as a load, to commit");
    clock.sleep(std::clamp<Duration>(waited / 4, 2ms, ticket_poll_max));
  }
  return ticket;
}

}  // namespace calve::control
