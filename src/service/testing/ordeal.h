#pragma once

#include <set>

#include "push/lander.h"
#include "service/testing/attendant.h"
#include "service/testing/side_work.h"
#include "service/testing/storm.h"

namespace calve::service::testing {

// One table under every fault and mishap, while some of its records are dead letters and come late. A
// subclass makes the records, and knows the rows that they should give. Each change has a serial number.
class Ordeal {
 public:
  explicit Ordeal(uint64_t seed);
  virtual ~Ordeal() = default;

  void rage(int ticks);
  // Gives the number of keys that could be checked.
  size_t calm();
  // What has happened, to be shown with a failure.
  [[nodiscard]] const std::string& story() const { return story_; }

 protected:
  using Entry = ingest::testing::FakeKafka::Entry;
  using Process = ingest::testing::Simulation::Process;
  using Serials = std::set<int64_t>;

  static constexpr const char* topic = "changes";
  static constexpr int32_t partitions = 3;
  static inline const catalog::TableName subject{"lake", "subject"};

  // Starts a worker. Each of `settings` is a line of the table's configuration, or empty. With `obstacle` as
  // one more, it rejects records.
  void begin(std::vector<std::string> settings, const std::string& obstacle);

  virtual void produce() = 0;
  // Part of each worker's turn while the storm rages.
  virtual void meddle(Process& /*process*/) {}
  // A record to send by HTTP, and its serial. Nothing if the table takes none. Requests overlap only if their
  // clients differ.
  virtual std::optional<std::pair<int64_t, nlohmann::json>> compose_request(int32_t /*client*/) {
    return std::nullopt;
  }
  // Nothing for a record that is no change of its own.
  [[nodiscard]] virtual std::optional<int64_t> serial_of(const Entry& entry) const = 0;
  [[nodiscard]] virtual bool may_be_rejected(const Entry& entry) const = 0;
  // A row may be wrong only if it depends on a change that is `missing`: lost, or still a dead letter. Gives
  // the number of keys that depend on none.
  virtual size_t check_rows(const Serials& missing) = 0;
  [[nodiscard]] virtual bool can_be_verified() const { return true; }

  // False if it has failed. No faults strike, since they would nearly always leave it unfinished.
  bool erase(const std::string& where);
  [[nodiscard]] std::string perhaps(uint64_t one_in, std::string setting) const {
    return random_.one_in(one_in) ? std::move(setting) : "";
  }
  [[nodiscard]] static std::string hashed(std::string_view text);
  template <typename... Args>
  void tell(fmt::format_string<Args...> format, Args&&... args) {
    story_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  ingest::testing::Simulation world_;
  Random& random_ = world_.random;
  Storm storm_{world_};
  bool is_routed_ = false;  // Set before begin(). A record must then name the table in `source.table`.
  std::shared_ptr<const Config> config_;
  ingest::TableOptions strict_;
  Serials repeated_;  // A command has set the offsets back over them.

 private:
  using Log = ingest::testing::FakeKafka::Log;

  Result<bool> retry(ingest::Services services) const;
  void rebuild(Process& process);
  void send_request(push::Lander& lander);
  void strike();
  void compact_from_outside();
  bool can_resume_from(const iceberg::Snapshot* snapshot);
  int64_t recent_offset(const Log& log);
  void note(Serials& serials, const Log& log, int64_t from, int64_t to) const;
  void go_back(const kafka::Partition& partition, int64_t offset);
  void on_move(const Attendant::Command& command, const ingest::OffsetMove& move);
  void give_up_retried_letters();
  void roll_back();
  Serials letters();
  size_t check();
  void tell_logs();

  Attendant attendant_{world_, std::bind_front(&Ordeal::on_move, this)};
  const bool loses_logs_ = random_.one_in(3);
  const bool publishes_ = random_.one_in(2);
  const bool retries_early_ = random_.one_in(2);
  const bool rebuilds_ = !loses_logs_ && random_.one_in(2);
  const bool gets_requests_ = random_.one_in(2);
  ingest::TableOptions mended_;                // It takes the records that the workers reject.
  std::vector<ingest::TableOptions> retried_;  // The same for each table that may have letters.
  Upkeeper::Changes changes_;
  Serials lost_;
  Serials requested_;  // Nothing reads them again.
  int32_t requests_under_way_ = 0;
  bool has_lost_history_ = false;
  bool has_unfinished_erasure_ = false;
  SideWork* newest_work_ = nullptr;
  std::string story_;
};

// Runs CALVE_SEEDS ordeals, from CALVE_SEED on.
void run_ordeals(const std::function<std::unique_ptr<Ordeal>(uint64_t seed)>& make);

}  // namespace calve::service::testing
