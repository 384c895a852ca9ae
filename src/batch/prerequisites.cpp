#include "batch/prerequisites.hpp"

#include "state/submitted.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::batch {

namespace {

// A shutdown may reach the earlier job first. Both will come back, so this one must neither start nor be
// skipped.
void allow_for_shutdown(Inbox& inbox) {
  const auto is_shutting_down = sys::is_shutting_down();
  if (is_shutting_down == true) inbox.interrupt(SIGTERM);
  for (const sys::Time end = sys::from_now(1s); !is_shutting_down && !inbox.must_stop() && !sys::passed(end);)
    inbox.wait_until(end);
}

}  // namespace

std::optional<std::string> await_prerequisites(const store::Extras& extras, Inbox& inbox,
                                               const std::function<void()>& on_blocked) {
  const store::Store store(sys::current_environment());
  while (!inbox.must_stop()) {
    std::vector<sys::Fd> connections;
    for (const auto& id : extras.prerequisites()) {
      // Before its state is read, so that its end cannot fall in between.
      ledger::Contact its_runner = ledger::contact_runner(id);
      const state::SubmittedJob job = state::read_submitted_job(store, id);
      if (job.status.state == store::State::lost && job.status.comes_back) allow_for_shutdown(inbox);
      if (!job.is_over()) {
        if (its_runner.connection) sys::continue_on_event(its_runner.connection.get());
        connections.push_back(std::move(its_runner.connection));
      } else if (job.status.state != store::State::succeeded && sys::contains(extras.after, id)) {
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
