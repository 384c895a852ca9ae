#include "batch/prerequisites.hpp"

#include "state/submitted.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {

std::optional<std::string> await_prerequisites(const std::vector<std::string>& ids, Runner& runner,
                                               const std::function<void()>& on_blocked) {
  using namespace std::chrono_literals;
  const store::Store store(sys::current_environment());
  while (!runner.must_stop()) {
    std::vector<sys::Fd> connections;
    for (const auto& id : ids) {
      // Before its state is read, so that its end cannot fall in between.
      ledger::Contact its_runner = ledger::contact_runner(id);
      const state::SubmittedJob job = state::read_submitted_job(store, id);
      if (!job.is_over()) {
        connections.push_back(std::move(its_runner.connection));
      } else if (job.status.state != store::State::succeeded) {
        return format("it comes after {}, which did not succeed ({})", id, store::name_of(job.status.state));
      }
    }
    if (connections.empty()) break;
    on_blocked();
    std::vector<pollfd> fds;
    for (const sys::Fd& each : connections) fds.push_back(sys::readable(each.get()));
    const bool hears_from_all =
        std::all_of(fds.begin(), fds.end(), [](const pollfd& each) { return each.fd >= 0; });
    runner.wait(std::move(fds), sys::Clock::now() + (hears_from_all ? 60s : 1s));
  }
  return std::nullopt;
}

}  // namespace gpuden::batch
