#include "batch/inbox.hpp"

#include <csignal>

#include "plan/time_limits.hpp"
#include "sys/error.hpp"

namespace gpuden::batch {

using ledger::ControlMessage;
using ledger::Reply;

// SIGXFSZ is blocked so that a limit on the size of files shows as an error.
Inbox::Inbox(const std::string& id, config::Terms terms, std::string within)
    : id_(id),
      terms_(terms),
      within_(std::move(within)),
      signals_({SIGCHLD, SIGWINCH, SIGXFSZ, SIGINT, SIGTERM, SIGHUP, SIGQUIT}),
      names_(id, std::bind_front(&Inbox::obey, this)) {}

void Inbox::wait_until(sys::Time time) {
  sys::Poll poll;
  poll.until(time);
  wait(std::move(poll));
}

std::vector<sys::Signal> Inbox::wait(sys::Poll poll) {
  poll.on(signals_.fd());
  poll.on(names_.fd(), [this] { names_.serve(); });
  poll.sleep();
  poll.dispatch();

  std::vector<sys::Signal> interruptions;
  while (const auto signal = signals_.next()) {
    if (signal->number == SIGCHLD || signal->number == SIGWINCH || signal->number == SIGXFSZ) continue;
    interruptions.push_back(*signal);
    if (!interruption_) interruption_ = signal->number;
  }
  return interruptions;
}

std::optional<std::string> Inbox::cancellation(std::size_t line) const {
  for (const std::size_t key : {line, std::size_t{0}}) {
    if (const auto found = cancellations_.find(key); found != cancellations_.end()) return found->second;
  }
  return std::nullopt;
}

Reply Inbox::extend(sys::Duration more) {
  try {
    const config::Settings settings = config::load_settings(sys::current_environment());
    const auto limit =
        terms_.limit ? terms_.limit : plan::settle_time_limit({}, plan::Leaseholder::job, settings);
    if (!limit) return Reply::refusal("it has no time limit");
    if (within_.empty()) plan::check_length(*limit + more, plan::Leaseholder::job, settings);
    terms_.limit = *limit + more;
    has_news_ = true;
    return {};
  } catch (const sys::Error& error) {
    return Reply::refusal(error.what());
  }
}

Reply Inbox::obey(const ControlMessage& message) {
  const auto line = static_cast<std::size_t>(message.amount);
  switch (message.kind) {
    case ControlMessage::Kind::cancel:
      cancellations_.emplace(line, message.origin());
      return {};
    case ControlMessage::Kind::extend:
      return extend(sys::Duration(message.amount));
    case ControlMessage::Kind::hold:
      if (const bool holds = message.amount != 0; std::exchange(is_held_, holds) != holds) {
        confirmed_hold_.reset();
        has_news_ = true;
      }
      return {confirmed_hold_ == is_held_ ? Reply::Kind::done : Reply::Kind::later};
    case ControlMessage::Kind::rerun:
      if (!accepts_reruns_ || must_stop()) return {Reply::Kind::later};
      reruns_.push_back(line);
      return {};
    case ControlMessage::Kind::ticket:
      if (message.amount == 0) break;
      ticket_ = sys::Time(sys::Duration(message.amount));
      has_news_ = true;
  }
  return {};
}

}  // namespace gpuden::batch
