#include "launch/ending.hpp"

#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

std::string describe(const std::vector<sys::Process>& processes) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const auto& process : processes) {
    if (names.size() == kMostNamed) break;
    names.push_back(format("{} {}", process.name, process.pid));
  }
  if (processes.size() > kMostNamed) names.emplace_back("...");
  return format("{} ({})", sys::counted(processes.size(), "leftover process"), sys::join(names, ", "));
}

}  // namespace

void Ending::advance() {
  if (!sys::passed(next_)) return;
  const auto processes = sys::descendants();
  for (const auto& process : processes) {
    kill(process.pid, begun_ ? SIGKILL : SIGTERM);
    if (!begun_) kill(process.pid, SIGCONT);
  }
  if (!begun_ && !processes.empty()) victims_ = describe(processes);
  // SIGKILL is repeated, for processes that were forked while we listed them.
  next_ = sys::Clock::now() + (begun_ ? std::chrono::milliseconds(200) : grace_);
  begun_ = true;
}

}  // namespace gpuden::launch
