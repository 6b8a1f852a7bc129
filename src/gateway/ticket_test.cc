#include "gateway/ticket.h"

#include "base/testing/support.h"
#include "gateway/records.h"
#include "gateway/testing/clients.h"
#include "storage/testing/memory_store.h"

namespace calve::gateway {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;
using testing::key_of;
using testing::token_of;

const QueryTicket some_page{"a@00", "q_1", "ana", from_epoch_millis(7), "/v1/statement/queued/q_1/y/1"};

TEST(Tickets, ServeOnlyTheirHolderAndTheirPurpose) {
  const TicketOffice office("secret");
  const std::string page = office.issue(key_of("ana"), some_page);
  const std::string transaction = office.issue(key_of("ana"), TransactionTicket{"a@00", "t-1"});
  EXPECT_EQ(TicketOffice("secret").read_query(key_of("ana"), page), some_page);
  EXPECT_EQ(office.read_transaction(key_of("ana"), transaction), (TransactionTicket{"a@00", "t-1"}));

  EXPECT_FALSE(office.read_query(key_of("bo"), page));
  EXPECT_FALSE(office.read_query(token_of("ana"), page));
  EXPECT_FALSE(office.read_transaction(key_of("bo"), transaction));
  EXPECT_FALSE(office.read_query(key_of("ana"), transaction));
  EXPECT_FALSE(office.read_transaction(key_of("ana"), page));
  EXPECT_FALSE(TicketOffice("another").read_query(key_of("ana"), page));
}

TEST(Tickets, DoNotSurviveAnyChange) {
  const TicketOffice office("secret");
  const std::string text = office.issue(key_of("ana"), some_page);
  for (size_t at = 0; at < text.size(); ++at) {
    std::string changed = text;
    changed[at] = changed[at] == 'A' ? 'B' : 'A';
    EXPECT_FALSE(office.read_query(key_of("ana"), changed)) << at;
    EXPECT_FALSE(office.read_query(key_of("ana"), text.substr(0, at))) << at;
  }
}

TEST(Tickets, LeadOnlyToPagesEvenIfSigned) {
  const TicketOffice office("secret");
  QueryTicket ticket = some_page;
  ticket.path = "/v1/node?" + ticket.path;
  EXPECT_FALSE(office.read_query(key_of("ana"), office.issue(key_of("ana"), ticket)));
}

TEST(GatewayRecords, AreSharedThroughTheWarehouse) {
  const auto store = std::make_shared<storage::testing::MemoryStore>();
  Records one(store, "memory://lake");
  Records other(store, "memory://lake");
  EXPECT_EQ(must(one.secret()), must(other.secret()));
  EXPECT_NE(must(one.secret()), must(Records(store, "memory://pond").secret()));

  for (const char* cluster : {"a", "a", "b"}) must(one.drain(cluster, {}));
  for (const char* cluster : {"b", "c"}) must(one.resume(cluster));
  EXPECT_THAT(must(other.draining()), ::testing::ElementsAre("a"));
}

TEST(GatewayRecords, RefuseASecretThatCouldBeGuessed) {
  const auto store = std::make_shared<storage::testing::MemoryStore>();
  must(store->write("memory://lake/.calve/gateway/secret.json", R"({"version":1,"secret":""})"));
  EXPECT_THAT(Records(store, "memory://lake").secret(), FailsWith(ErrorKind::corrupt, "secret.json"));
}

}  // namespace
}  // namespace calve::gateway
