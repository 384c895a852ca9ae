#include "cli/help.hpp"

#include <gtest/gtest.h>

#include "sys/text.hpp"

namespace gpuden::test {
namespace {

TEST(Help, ListsEveryCommandWithAnExample) {
  std::vector<cli::Command> commands;
  for (const auto make : cli::command_table()) commands.push_back(make());
  const std::string overview = cli::render_overview(commands);
  for (const cli::Command& command : commands) {
    EXPECT_TRUE(sys::has_part(overview, command.summary)) << command.name;
    EXPECT_FALSE(cli::example_of(command).empty()) << command.name;
  }
}

}  // namespace
}  // namespace gpuden::test
