#include "base/scratch_file.h"

#include "base/random.h"
#include "base/testing/support.h"

namespace calve {
namespace {

using testing::must;

TEST(ScratchFile, KeepsWhatIsNotReleasedAndReusesTheRest) {
  SeededRandom random(1);
  ScratchFile file;
  std::vector<std::pair<ScratchFile::Extent, std::string>> held;
  uint64_t end = 0;
  for (int step = 0; step < 3000; ++step) {
    if (held.size() == 20) {
      std::swap(held[random.below(held.size())], held.back());
      const auto [extent, bytes] = held.back();
      std::string read(extent.size, '\0');
      must(file.read(extent.offset, read));
      ASSERT_EQ(read, bytes);
      file.release(extent);
      held.pop_back();
    }
    const std::string bytes(random.below(100), static_cast<char>(step));
    const ScratchFile::Extent extent = held.emplace_back(must(file.write(bytes)), bytes).first;
    end = std::max(end, extent.offset + extent.size);
  }
  EXPECT_LT(end, 20 * 100 * 2);
}

}  // namespace
}  // namespace calve
