#include <sys/fsuid.h>

#include <condition_variable>

#include "base/testing/no_more_threads.h"
#include "storage/local_store.h"
#include "storage/stores.h"
#include "storage/testing/contract.h"
#include "storage/testing/memory_store.h"

namespace calve::storage::testing {
namespace {

using calve::testing::FailsWith;
using calve::testing::must;

// A vendor that lists two objects a page.
class FakeService final : public BlobService {
 public:
  Result<> put(const Address& address, std::string_view bytes, bool if_absent) override {
    return answer("put", [&] -> Result<> {
      if (if_absent && objects.contains(address.key)) return fail(ErrorKind::already_exists, "it exists");
      objects[address.key] = bytes;
      return {};
    });
  }
  Result<Bytes> get(const Address& address, std::optional<Range> range) override {
    return answer("get", [&] -> Result<Bytes> {
      if (!objects.contains(address.key)) return fail(ErrorKind::not_found, "no such object");
      const std::string& bytes = objects[address.key];
      return Bytes{range ? bytes.substr(range->position, range->length) : bytes, std::ssize(bytes)};
    });
  }
  Result<> remove(const Address& address) override {
    return answer("remove", [&] {
      return objects.erase(address.key) > 0 ? Result<>() : fail(ErrorKind::not_found, "no such object");
    });
  }
  bool remove_batch(std::span<const Address> addresses) override {
    const auto remove_each = [&] -> Result<> {
      for (const Address& address : addresses) objects.erase(address.key);
      return {};
    };
    return has_batches && answer("remove_batch", remove_each);
  }
  Result<Page> list(const Address& prefix, const std::string& page) override {
    return answer("list", [&] -> Result<Page> {
      Page found;
      for (auto at = objects.upper_bound(std::max(page, prefix.key));
           at != objects.end() && at->first.starts_with(prefix.key); ++at) {
        found.objects.push_back({at->first, std::ssize(at->second), system_clock().now()});
        if (found.objects.size() == 2) return Page{found.objects, at->first};
      }
      return found;
    });
  }
  Result<std::string> begin_upload(const Address& /*address*/) override { return "upload"; }
  Result<std::string> upload_part(const Address& /*address*/, const std::string& /*upload*/, int number,
                                  std::string_view bytes) override {
    before_part();
    return answer("part", [&] -> Result<std::string> {
      return parts.insert_or_assign(std::to_string(number), bytes).first->first;
    });
  }
  Result<> complete_upload(const Address& address, const std::string& /*upload*/,
                           std::span<const std::string> receipts) override {
    return answer("complete", [&] -> Result<> {
      if (parts.empty()) return fail(ErrorKind::unavailable, "no such upload");
      for (const std::string& receipt : receipts) objects[address.key] += parts.extract(receipt).mapped();
      return {};
    });
  }
  void end_upload(const Address& /*address*/, const std::string& /*upload*/,
                  std::span<const std::string> /*receipts*/, bool /*is_complete*/) override {
    parts.clear();
  }

  std::map<std::string, std::string> objects;
  std::map<std::string, std::string> parts;
  std::map<std::string, int> calls;
  std::map<std::string, int> answers_to_lose;  // The request is still carried out.
  bool has_batches = false;
  std::function<void()> before_part = [] {};

 private:
  template <typename Work>
  std::invoke_result_t<Work> answer(const std::string& kind, const Work& work) {
    const std::scoped_lock lock(mutex_);
    ++calls[kind];
    auto result = work();
    if (answers_to_lose[kind]-- > 0) return fail(ErrorKind::unknown_outcome, "no answer");
    return result;
  }

  std::mutex mutex_;
};

INSTANTIATE_TEST_SUITE_P(Folder, StoreContract, ::testing::Values([](const std::filesystem::path& folder) {
                           return StoreUnderTest{make_store({}, nullptr), local_location(folder)};
                         }));
INSTANTIATE_TEST_SUITE_P(Memory, StoreContract, ::testing::Values([](const std::filesystem::path&) {
                           return StoreUnderTest{std::make_shared<MemoryStore>(&system_clock()),
                                                 "memory://lake"};
                         }));
INSTANTIATE_TEST_SUITE_P(Bucket, StoreContract, ::testing::Values([](const std::filesystem::path&) {
                           return StoreUnderTest{
                               make_bucket_store(std::make_shared<FakeService>(),
                                                 std::make_shared<Transfers>(2, system_clock())),
                               "s3a://lake/a"};
                         }));

class Bucket : public ::testing::Test {
 protected:
  ManualClock clock;
  std::shared_ptr<FakeService> service = std::make_shared<FakeService>();
  std::shared_ptr<ObjectStore> store = make_bucket_store(service, std::make_shared<Transfers>(2, clock));
  const std::string location = "s3://lake/x";
};

TEST_F(Bucket, ASmallObjectTakesOneRequestEachWay) {
  must(store->write(location, std::string(1_MiB, 'x')));
  std::string bytes(10, '\0');
  must(must(store->open(location))->read_at(1000, bytes));
  EXPECT_EQ(service->calls, (std::map<std::string, int>{{"put", 1}, {"get", 1}}));
}

TEST_F(Bucket, BacksOffThroughPassingTroubleAndThenSaysItIsAnOutage) {
  service->answers_to_lose["put"] = 4;
  must(store->write(location, "x"));
  EXPECT_GE(clock.uptime(), 750ms);
  service->answers_to_lose["get"] = 5;
  EXPECT_THAT(store->get(location), FailsWith(ErrorKind::unavailable, "cannot read s3://lake/x"));
}

TEST_F(Bucket, AConditionalPutKnowsItsOwnLostAttempt) {
  service->answers_to_lose["put"] = 1;
  must(store->put(location, "mine", Put::if_absent));
  service->answers_to_lose["put"] = 1;
  EXPECT_THAT(store->put(location, "another's", Put::if_absent),
              FailsWith(ErrorKind::already_exists, location));
  service->answers_to_lose["put"] = 5;
  EXPECT_THAT(store->put(location + "2", "", Put::if_absent),
              FailsWith(ErrorKind::unknown_outcome, location));
}

TEST_F(Bucket, AnUploadWhoseCompletionWasNotAnsweredSucceeds) {
  service->answers_to_lose["complete"] = 1;
  must(store->write(location, std::string(9_MiB, 'x')));
  EXPECT_EQ(service->objects["x"].size(), 9_MiB);
}

TEST_F(Bucket, AnObjectThatLacksAPartIsNeverCompleted) {
  service->answers_to_lose["part"] = 100;
  EXPECT_THAT(store->write(location, std::string(9_MiB, 'x')),
              FailsWith(ErrorKind::unavailable, "no answer"));
  EXPECT_TRUE(service->objects.empty());
  EXPECT_TRUE(service->parts.empty());
}

TEST_F(Bucket, ManyObjectsAreRemovedInBatchesOrElseOneByOne) {
  std::vector<std::string> locations;
  locations.reserve(1010);
  for (int number = 0; number < 1010; ++number) locations.push_back(fmt::format("{}{}", location, number));
  service->has_batches = true;
  must(store->remove_all(locations));
  EXPECT_EQ(service->calls, (std::map<std::string, int>{{"remove_batch", 2}}));

  locations.resize(20);
  service->answers_to_lose["remove_batch"] = 1;
  must(store->remove_all(locations));
  EXPECT_EQ(service->calls["remove"], 20);

  must(store->remove_all(std::array{location, std::string("s3://another/x")}));
  EXPECT_EQ(service->calls, (std::map<std::string, int>{{"remove_batch", 3}, {"remove", 22}}));
  service->has_batches = false;
  service->answers_to_lose["remove"] = 5;
  EXPECT_THAT(store->remove_all({&location, 1}),
              FailsWith(ErrorKind::unavailable, "cannot delete s3://lake/x"));
}

TEST_F(Bucket, PartsGoInTurnWhereTheSystemAllowsNoThreads) {
  const calve::testing::NoMoreThreads limit;
  const std::string bytes(40_MiB, 'x');
  const auto writer = must(store->create(location));
  must(writer->append(bytes));
  must(writer->close());
  EXPECT_GT(service->calls["part"], 2);
  EXPECT_TRUE(must(store->get(location)) == bytes);
}

TEST_F(Bucket, PartsGoAtOnce) {
  std::mutex mutex;
  std::condition_variable has_company;
  int begun = 0;
  service->before_part = [&] {
    std::unique_lock lock(mutex);
    ++begun;
    has_company.notify_all();
    EXPECT_TRUE(has_company.wait_for(lock, 1min, [&] { return begun >= 2; }));
  };
  must(store->write(location, std::string(9_MiB, 'x')));
  EXPECT_EQ(begun, 2);
}

TEST(Locations, AreInsideAFolderOnlyIfNoStoreCouldDisagree) {
  for (const char* inside : {"s3://b/t/x", "s3a://b/t/d/a b", "s3://b/t/..x", "s3://b/t/%2E%2E/x"})
    EXPECT_TRUE(is_inside(inside, "s3://b/t/")) << inside;
  for (const char* outside : {"s3://b/t", "s3://b/t/", "s3://b/t2/x", "s3://b2/t/x", "gs://b/t/x",
                              "s3://b/t/../u/x", "s3://b/t/..", "s3://b/t/..\\u", "s3://b//t/x",
                              "s3://b/t//x", "s3://b/t/x\n", "/b/t/x", "t/x", "http://b/t/x", ""}) {
    EXPECT_FALSE(is_inside(outside, "s3://b/t")) << outside;
  }
  EXPECT_TRUE(is_inside("file:/lake/t/x", "file:///lake"));
  EXPECT_FALSE(is_inside(std::string_view("/lake/t/..\0x", 12), "/lake/t"));
}

TEST(Locations, AMistakenOneIsNotQuotedIfItMayHoldASecret) {
  const Result<Address> address = Address::parse("s3://key:hunter2@bucket/x");
  EXPECT_THAT(address, FailsWith(ErrorKind::unsupported, "s3://BUCKET/"));
  EXPECT_FALSE(address.error().message.contains("hunter2"));
}

TEST(Stores, SendNoCredentialsToAHostThatALocationChooses) {
  ManualClock clock;
  const auto store =
      make_store(make_services({.azure = {.sas_token = "secret"}}), std::make_shared<Transfers>(1, clock));
  EXPECT_THAT(store->get("abfss://c@localhost/x"),
              FailsWith(ErrorKind::unsupported, "not one of Azure's hosts"));
}

TEST(Stores, AConfinedOneTouchesNothingElse) {
  const auto all = std::make_shared<MemoryStore>();
  must(all->write("/lake/u/x", "secret"));
  const auto store = confine(all, {"/lake/t"}, "ask");
  must(store->write("/lake/t/x", "own"));
  EXPECT_THAT(store->get("/lake/u/x"), FailsWith(ErrorKind::unsupported, "outside the table's folders; ask"));
  EXPECT_FALSE(store->open("/lake/t/../u/x") || store->remove("/lake/u/x") || store->list("/lake") ||
               store->create("/lake/u/y"));
  EXPECT_FALSE(store->put("/lake/u/x", "", Put::replace));
  EXPECT_EQ(must(all->get("/lake/u/x")), "secret");
}

TEST(LocalStore, AcceptsEverySpellingOfALocalFile) {
  for (const char* location : {"file:///a/b%20c", "file:/a/b%20c", "/a/b%20c"}) {
    EXPECT_EQ(must(local_path(location)), "/a/b%20c");
  }
  EXPECT_THAT(local_path("s3://bucket/a"), FailsWith(ErrorKind::unsupported, "s3://bucket/a"));
  EXPECT_THAT(local_path("file://host/a"), FailsWith(ErrorKind::unsupported, "host"));
}

TEST(LocalStore, AFolderThatMayNotBeSearchedIsNotEmpty) {
  using std::filesystem::perms;
  const calve::testing::TemporaryFolder scratch;
  const std::filesystem::path folder = scratch.path() / "shut";
  const auto store = make_store({}, nullptr);
  must(store->put(local_location(folder / "file"), "x", Put::replace_unsynced));
  permissions(scratch.path(), perms::all);
  permissions(folder, perms::owner_read | perms::others_read);
  const int user = setfsuid(65534);  // Root would search it all the same.
  EXPECT_THAT(store->list(local_location(folder)), FailsWith(ErrorKind::unavailable, "denied"));
  EXPECT_THAT(store->list(local_location(folder / "inner")), FailsWith(ErrorKind::unavailable, "denied"));
  setfsuid(user);
  permissions(folder, perms::owner_all);
}

}  // namespace
}  // namespace calve::storage::testing
