#include "batch/driver_wait.hpp"

#include "run/preparation.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"

namespace gpuden::batch {
namespace {

bool is_drained() {
  try {
    return !config::load_settings(sys::current_environment()).drains.empty();
  } catch (const sys::Error&) {
    return true;
  }
}

// A look at the host may load the driver, which would spoil its upgrade under a drain.
void sleep_until_driver_may_be_there(sys::Time give_up) {
  const sys::Time next_look = sys::from_now(1min);
  const bool was_drained = is_drained();
  do {
    sys::sleep_for(1s);
    if (sys::exists("/proc/driver/nvidia/version") || sys::passed(give_up)) return;
  } while (is_drained() || (!was_drained && !sys::passed(next_look)));
}

}  // namespace

state::Observation await_driver(host::Machine& machine, const run::JobSpec& spec,
                                const std::function<void(const std::string&)>& tell) {
  const sys::Time give_up = spec.longest_wait ? sys::from_now(*spec.longest_wait) : sys::Time::max();
  for (bool has_told = false;; has_told = true) {
    state::Observation seen = state::observe_host(machine);
    if (!run::lacks_driver(seen, spec.request)) return seen;
    const std::string problem = seen.host.driver_problem.value_or(host::DriverProblem{}).text;
    if (sys::passed(give_up)) throw sys::Error("busy: " + problem, "", sys::Error::Kind::busy);
    if (!has_told) tell("it waits for the driver: " + problem);
    sleep_until_driver_may_be_there(give_up);
  }
}

}  // namespace gpuden::batch
