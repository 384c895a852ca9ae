#include "launch/group_signals.hpp"

#include <sys/wait.h>

#include <array>

#include "sys/child.hpp"

namespace gpuden::launch {
namespace {

// A witness that takes longer is frozen.
constexpr sys::Duration kLongestAnswer = 500ms;

[[noreturn]] void bear_witness(Channel& keeper, const std::string& title) {
  try {
    sys::close_all_except({keeper.fd()});
    sys::set_process_title(title);
    sys::SignalReader signals;
    while (keeper.fd() >= 0) {
      std::array fds{sys::readable(keeper.fd()), sys::readable(signals.fd())};
      sys::wait_for(fds, std::nullopt);
      const auto question = fds[0].revents != 0 ? keeper.receive() : std::nullopt;
      while (const auto signal = signals.next()) {
        if (signal->sender != getppid())
          keeper.send({.kind = Message::Kind::signal, .value = signal->number, .detail = signal->sender});
      }
      if (question) keeper.send(*question);
    }
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

GroupSignals::~GroupSignals() {
  if (!has_left()) return;
  kill(witness_pid_, SIGKILL);
  waitpid(witness_pid_, nullptr, __WALL);
}

std::optional<sys::Process> GroupSignals::leave_group(const std::string& witness_title) {
  auto [witness, keeper] = Channel::make_pair();
  const pid_t child = sys::fork_unseen();
  if (child < 0) return std::nullopt;
  if (child == 0) bear_witness(keeper, witness_title);
  witness_ = std::move(witness);
  witness_pid_ = child;
  // Not only a group of its own: a parent in the same session would keep the job's group from being orphaned,
  // and so a stopped job from being hung up on when its shell dies.
  setsid();
  return sys::find_process(child);
}

void GroupSignals::note(sys::Signal signal) {
  std::erase_if(seen_, [](const auto& entry) { return sys::passed(entry.second); });
  seen_.emplace_back(signal, sys::from_now(1s));
}

std::vector<sys::Signal> GroupSignals::ask_witness() {
  std::vector<sys::Signal> told;
  if (!witness_ || witness_->fd() < 0) return told;
  witness_->send({.kind = Message::Kind::roll_call, .value = ++questions_});
  const sys::Time give_up = sys::from_now(kLongestAnswer);
  while (witness_->fd() >= 0 && !sys::passed(give_up)) {
    if (!sys::await_readable(witness_->fd(), sys::from_now(5ms))) {
      kill(witness_pid_, SIGCONT);
      continue;
    }
    const auto message = witness_->receive();
    if (!message || (message->kind == Message::Kind::roll_call && message->value == questions_)) break;
    if (message->kind != Message::Kind::signal) continue;
    told.push_back({message->value, message->detail});
    note(told.back());
  }
  return told;
}

bool GroupSignals::take(sys::Signal signal) {
  const auto found = std::ranges::find_if(seen_, [&](const auto& entry) {
    return entry.first.number == signal.number && entry.first.sender == signal.sender &&
           !sys::passed(entry.second);
  });
  if (found == seen_.end()) return false;
  seen_.erase(found);
  return true;
}

}  // namespace gpuden::launch
