#pragma once

#include <map>
#include <set>

#include "ingest/testing/simulation.h"

namespace calve::service::testing {

// Someone who reads why a table has stopped, and runs the `calve offsets set` that the message quotes.
// Commands meet the same faults as the workers, and one that fails is not repeated until a stop asks for it
// again.
class Attendant {
 public:
  struct Command {
    ingest::TableOptions table;  // With only the topics that it moves.
    ingest::OffsetTarget target;
  };
  // Hears what a command says that it will do.
  using Listener = std::function<void(const Command&, const ingest::OffsetMove&)>;

  Attendant(ingest::testing::Simulation& world, Listener on_move)
      : world_(world), on_move_(std::move(on_move)) {}

  // Attends to one stop. False if there is none.
  bool look();
  Result<> run(const Command& command);
  // Runs the command that the message quotes.
  void follow(const ingest::TableOptions& table, const std::string& message);

 private:
  ingest::testing::Simulation& world_;
  Listener on_move_;
  // Workers that may quote a command which has been run. A process's own address could be used again.
  std::map<catalog::TableName, std::set<std::shared_ptr<ingest::testing::FakeKafka::Member>>> outdated_;
};

}  // namespace calve::service::testing
