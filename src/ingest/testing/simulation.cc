#include "ingest/testing/simulation.h"

#include <algorithm>
#include <thread>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/log.h"
#include "base/testing/support.h"
#include "catalog/testing/memory_catalog.h"
#include "storage/testing/faulty_store.h"
#include "table/testing/rows.h"

namespace calve::ingest::testing {
namespace {

using calve::testing::must;
using catalog::Table;
using catalog::TableName;

constexpr const char* warehouse = "memory://lake";

std::unexpected<Error> outage() { return fail(ErrorKind::unavailable, "a simulated outage"); }

}  // namespace

// One process's way to the shared catalog.
class Simulation::FaultyCatalog final : public catalog::Catalog {
 public:
  FaultyCatalog(Simulation& simulation, Process& process) : simulation_(simulation), process_(process) {}

  Result<Table> load(const TableName& name) override {
    CALVE_TRY(process_.store->list("memory://catalog"));  // Lets the store's faults strike here too.
    return with_own_store(inner().load(name));
  }
  Result<Table> create(const TableName& name, const std::vector<iceberg::Field>& fields,
                       const iceberg::Properties& properties) override {
    if (process_.is_dead) return outage();
    return with_own_store(inner().create(name, fields, properties));
  }
  Result<Table> commit(const TableName& name, const iceberg::TableChange& change) override {
    const CommitFate fate =
        simulation_.on_commit ? simulation_.on_commit(process_, name, change) : CommitFate::applied;
    if (process_.is_dead || fate == CommitFate::refused) return outage();
    const auto unanswered = fail(ErrorKind::unknown_outcome, "a simulated time-out");
    if (fate == CommitFate::delayed) {
      simulation_.delayed_.emplace_back(name, change);
      return unanswered;
    }
    Result<Table> result = with_own_store(inner().commit(name, change));
    if (fate == CommitFate::repeat_conflict) return with_own_store(inner().commit(name, change));
    return fate == CommitFate::reply_lost ? unanswered : std::move(result);
  }
  Result<> drop(const TableName& name) override { return inner().drop(name); }
  Result<std::vector<TableName>> list() override { return inner().list(); }

 private:
  catalog::Catalog& inner() { return *simulation_.catalog_; }
  Result<Table> with_own_store(Result<Table> table) {
    if (table) table->store = process_.store;
    return table;
  }

  Simulation& simulation_;
  Process& process_;
};

Simulation::Process::Process(Simulation& simulation) : world(simulation), scheduler(simulation.random) {
  store = std::make_shared<storage::testing::FaultyStore>(
      simulation.store_,
      [this, &simulation, home = std::this_thread::get_id()](auto, const std::string& location) -> Result<> {
        // A turn is renewed in real time, which must have no say in a run.
        if (std::this_thread::get_id() != home) return outage();
        if (!is_dead && simulation.on_store_call) CALVE_TRY(simulation.on_store_call(*this, location));
        if (is_dead) return outage();
        return {};
      });
  catalog = std::make_unique<FaultyCatalog>(simulation, *this);
  cluster = simulation.kafka.connect(member);
  control.emplace(store, warehouse);
  worker.emplace(simulation.limits, scheduler, clock);
  must(worker->add_cluster({services(), *cluster}, simulation.tables, simulation.patterns));
}

// A process that is killed tidies nothing up.
Simulation::Process::~Process() { is_dead = true; }

Simulation::Simulation(uint64_t seed, int32_t first_field_id)
    : random(seed),
      store_(std::make_shared<storage::testing::MemoryStore>(&clock)),
      catalog_(catalog::testing::make_memory_catalog(store_, clock, random, first_field_id)),
      control_(store_, warehouse) {
  log::set_level(log::Level::off);
}

Simulation::~Simulation() = default;

Simulation::Process& Simulation::start() {
  Process& process = *processes_.emplace_back(std::make_unique<Process>(*this));
  if (on_start) on_start(process);
  return process;
}

Simulation::Process& Simulation::start_alone() {
  Process& process = start();
  for (const kafka::Partition& partition : kafka.partitions()) process.member->wanted.insert(partition);
  return process;
}

void Simulation::kill(Process& process) { process.is_dead = true; }

void Simulation::tick() {
  if (tick_depth_++ == 0)
    std::erase_if(processes_, [](const auto& process) { return process->is_dead && !process->is_running; });
  clock.sleep(Duration(random.below(50'000)));
  // By index, since a turn may start another process.
  for (size_t index = 0; index < processes_.size(); ++index) {
    Process& process = *processes_[index];
    if (process.is_frozen || process.is_dead || process.is_running) continue;
    process.is_running = true;
    process.worker->step();
    if (process.other_work) process.other_work();
    process.scheduler.run_some_work();
    process.is_running = false;
  }
  --tick_depth_;
}

void Simulation::delete_folder(const std::string& folder) {
  for (const storage::ObjectInfo& object : must(store_->list(folder))) must(store_->remove(object.location));
}

void Simulation::run_for(Duration duration) {
  for (const Duration end = clock.uptime() + duration; clock.uptime() < end;) tick();
}

bool Simulation::run_until(const std::function<bool()>& condition) {
  for (const Duration end = clock.uptime() + 1min; clock.uptime() < end; run_for(200ms)) {
    if (condition()) return true;
  }
  return false;
}

bool Simulation::is_caught_up() {
  return std::ranges::all_of(tables, [&](const TableOptions& options) {
    const Result<Table> table = catalog_->load(options.name);
    if (!table) return false;
    const table::Progress stored = progress(options.name);
    for (const kafka::Partition& partition : kafka.partitions()) {
      const bool is_read = std::ranges::contains(options.topics, partition.topic);
      if (is_read &&
          stored.position(source_of(partition.topic), partition.index).next != kafka.log(partition).end) {
        return false;
      }
    }
    return stored.dead_letters.empty() ||
           progress(dead_letter_table(options.name))
                   .position(table::dead_letters_source(table->metadata->uuid), 0)
                   .next >= stored.dead_letters.back().sequence;
  });
}

void Simulation::land_delayed_commits() {
  for (const auto& [name, change] : std::exchange(delayed_, {})) std::ignore = catalog_->commit(name, change);
}

uint64_t Simulation::fingerprint() {
  uint64_t hash = 0;
  for (const storage::ObjectInfo& object : must(store_->list(warehouse))) {
    hash = stable_hash(fmt::format("{} {} {}", object.location, object.size, epoch_micros(object.modified)),
                       hash);
  }
  return hash;
}

Table Simulation::load(const TableName& name) { return must(catalog_->load(name)); }

table::Progress Simulation::progress(const TableName& name) {
  return must(table::read_progress(*load(name).metadata));
}

std::vector<nlohmann::json> Simulation::rows(const TableName& name) {
  return catalog_->load(name) ? table::testing::read_rows(load(name)) : std::vector<nlohmann::json>{};
}

Result<std::vector<OffsetMove>> Simulation::set_offsets(const TableOptions& table, std::string_view to,
                                                        std::optional<int32_t> partition) {
  OffsetTarget target = must(parse_offset_target(to, clock.now()));
  target.partition = partition;

  const auto cluster = kafka.connect(nullptr);
  return ingest::set_offsets({services(), *cluster}, table, target, false);
}

}  // namespace calve::ingest::testing
