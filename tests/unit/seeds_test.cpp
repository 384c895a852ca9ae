#include <gtest/gtest.h>

#include "../fuzz/targets.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::test {
namespace {

// A seed that is refused exercises little, so only those whose names say so may be.
TEST(FuzzSeeds, AreAcceptedOrRefusedAsTheirNamesSay) {
  for (const auto& [name, target] : fuzz::targets()) {
    const std::string folder = format("{}/{}", GPUDEN_SEEDS, name);
    const auto seeds = sys::list_directory(folder);
    EXPECT_FALSE(seeds.empty()) << folder;
    for (const auto& seed : seeds) {
      std::string refusal;
      try {
        target(sys::read_file(format("{}/{}", folder, seed)).value_or(""));
      } catch (const sys::Error& error) {
        refusal = error.what();
      }
      EXPECT_EQ(refusal.empty(), !seed.starts_with("refused")) << name << "/" << seed << ": " << refusal;
    }
  }
}

}  // namespace
}  // namespace gpuden::test
