#include "batch/runner.hpp"

#include <csignal>

#include "plan/time_limits.hpp"

namespace gpuden::batch {

using ledger::ControlMessage;
using ledger::Reply;

// SIGXFSZ is blocked so that a limit on the size of files shows as an error.
Runner::Runner(const std::string& id, std::optional<sys::Duration> time_limit, std::string within,
               Voice voice)
    : id_(id),
      time_limit_(time_limit),
      within_(std::move(within)),
      voice_(std::move(voice)),
      signals_({SIGCHLD, SIGWINCH, SIGXFSZ, SIGINT, SIGTERM, SIGHUP, SIGQUIT}),
      presence_(id, [this](const ControlMessage& message) { return obey(message); }) {}

std::vector<sys::Signal> Runner::wait(std::vector<pollfd> fds, sys::Deadline deadline) {
  fds.insert(fds.end(), {sys::readable(signals_.fd()), sys::readable(presence_.fd())});
  sys::wait_for(fds, deadline);
  if (fds.back().revents != 0) presence_.serve();
  std::vector<sys::Signal> interruptions;
  while (const auto signal = signals_.next()) {
    if (signal->number == SIGCHLD || signal->number == SIGWINCH || signal->number == SIGXFSZ) continue;
    interruptions.push_back(*signal);
    if (!interruption_) interruption_ = signal->number;
  }
  return interruptions;
}

std::optional<std::string> Runner::cancellation(std::size_t line) const {
  for (const std::size_t key : {line, std::size_t{0}}) {
    if (const auto found = cancellations_.find(key); found != cancellations_.end()) return found->second;
  }
  return std::nullopt;
}

Reply Runner::extend(sys::Duration more) {
  try {
    const config::Settings settings = config::load_settings(sys::current_environment());
    const auto limit =
        time_limit_ ? time_limit_ : plan::settle_time_limit({}, plan::Leaseholder::job, settings);
    if (!limit) return Reply::refusal("it has no time limit");
    if (within_.empty()) plan::check_length(*limit + more, plan::Leaseholder::job, settings);
    time_limit_ = *limit + more;
    return {};
  } catch (const sys::Error& error) {
    return Reply::refusal(error.what());
  }
}

Reply Runner::obey(const ControlMessage& message) {
  const auto line = static_cast<std::size_t>(message.amount);
  switch (message.kind) {
    case ControlMessage::Kind::cancel:
      cancellations_.emplace(line, message.origin());
      return {};
    case ControlMessage::Kind::extend:
      return extend(sys::Duration(message.amount));
    case ControlMessage::Kind::rerun:
      if (!accepts_reruns_ || must_stop()) return {Reply::Kind::later};
      reruns_.push_back(line);
      return {};
    case ControlMessage::Kind::ticket:
      break;
  }
  return Reply::refusal("it is not in the queue");
}

}  // namespace gpuden::batch
