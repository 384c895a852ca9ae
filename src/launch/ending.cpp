#include "launch/ending.hpp"

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

// Giving back hundreds of gigabytes takes a killed process some seconds.
constexpr sys::Duration kLongestDeath = 5s;

bool is_among(const std::vector<sys::Process>& processes, const sys::Process& wanted) {
  return std::ranges::any_of(processes,
                             [&](const sys::Process& each) { return sys::is_same_process(each, wanted); });
}

}  // namespace

std::vector<sys::Process> Ending::advance(const std::vector<sys::Process>& processes) {
  const sys::Time now = sys::Clock::now();
  const bool is_first_round = !has_begun();
  const sys::Time killing_starts = killing_starts_.value_or(now + grace_);
  const bool is_overdue = now >= killing_starts + kLongestDeath;

  std::vector<sys::Process> found;
  for (const auto& process : processes) {
    const bool is_allowed = sys::send_signal(process, is_first_round ? SIGTERM : SIGKILL);
    if (is_first_round) sys::send_signal(process, SIGCONT);
    if ((!is_allowed || is_overdue) && !is_among(survivors_, process)) found.push_back(process);
  }
  sys::append(survivors_, found);

  killing_starts_ = killing_starts;
  if (is_first_round) {
    asked_ = processes;
    next_ = killing_starts;
  } else {
    // SIGKILL is repeated, for processes that were forked while we listed them.
    next_ = now + (is_overdue ? kLongestDeath : 200ms);
    // With nothing left to end, the lease may still last for days, for a job that was submitted inside it.
    if (processes.empty() && is_overdue) {
      next_ = now + 1min;
      waker_.reset();
    }
  }
  return found;
}

std::vector<sys::Process> Ending::victims() const {
  std::vector<sys::Process> victims = asked_;
  std::erase_if(victims, [&](const sys::Process& each) { return is_among(survivors_, each); });
  return victims;
}

std::string describe_leftovers(const std::vector<sys::Process>& processes) {
  constexpr std::size_t kMostNamed = 3;
  Strings names;
  for (const auto& process : processes) {
    if (names.size() == kMostNamed) break;
    names.push_back(format("{} {}", process.name, process.pid));
  }
  if (processes.size() > kMostNamed) names.emplace_back("...");
  return format("{} ({})", sys::counted(processes.size(), "leftover process"), sys::join(names, ", "));
}

}  // namespace gpuden::launch
