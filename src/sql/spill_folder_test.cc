#include "sql/spill_folder.h"

#include <fstream>

#include "base/clock.h"
#include "base/testing/support.h"

namespace calve::sql {
namespace {

namespace fs = std::filesystem;

void make_old(const fs::path& path) { fs::last_write_time(path, fs::file_time_type::clock::now() - 1h); }

TEST(SpillFolder, OnlyThoseOfProcessesThatHaveGoneAreRemoved) {
  const calve::testing::TemporaryFolder parent;
  const fs::path& root = parent.path();
  for (const char* name : {"calve-sql-killed", "calve-sql-recent", "calve-sql-of-a-user", "elsewhere"}) {
    fs::create_directory(root / name);
    std::ofstream(root / name / "rows") << "secret";
    if (name != std::string_view("calve-sql-recent")) make_old(root / name);
  }
  fs::create_directory_symlink(root / "elsewhere", root / "calve-sql-linked");
  const auto in_use = calve::testing::must(SpillFolder::make());
  make_old(in_use->path());
  fs::rename(in_use->path(), root / "calve-sql-in-use");

  SpillFolder::remove_abandoned(root);
  EXPECT_FALSE(fs::exists(root / "calve-sql-killed"));
  for (const char* name :
       {"calve-sql-recent/rows", "calve-sql-of-a-user/rows", "calve-sql-linked/rows", "calve-sql-in-use"})
    EXPECT_TRUE(fs::exists(root / name)) << name;
}

}  // namespace
}  // namespace calve::sql
