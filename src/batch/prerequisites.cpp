#include "batch/prerequisites.hpp"

#include "state/submitted.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::batch {

std::optional<std::string> await_prerequisites(const Strings& ids, Inbox& inbox,
                                               const std::function<void()>& on_blocked) {
  const store::Store store(sys::current_environment());
  while (!inbox.must_stop()) {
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
    sys::Poll poll;
    poll.until(sys::from_now(60s));
    for (const sys::Fd& connection : connections) {
      poll.on(connection.get());
      if (!connection) poll.until(sys::from_now(1s));
    }
    inbox.wait(std::move(poll));
  }
  return std::nullopt;
}

}  // namespace gpuden::batch
