#include "queue/peer.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "ledger/visitors.hpp"
#include "queue/pace.hpp"
#include "sys/process.hpp"

namespace gpuden::queue {
namespace {

constexpr sys::Duration kBetweenChecks = 50ms;
// A gpuden hangs up when it posts its record anew. Whatever does so again and again is no gpuden.
constexpr int kMostHangUps = 3;

bool are_answers(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char byte) {
    return byte == static_cast<char>(ledger::Answer::deciding) ||
           byte == static_cast<char>(ledger::Answer::waiting);
  });
}

}  // namespace

bool Peer::connect() {
  if (connection_) return true;
  if (state_ == State::gone || hang_ups_ >= kMostHangUps) return false;
  ledger::Contact found = ledger::contact(address_);
  connection_ = std::move(found.connection);
  if (!found.held) {
    state_ = State::gone;
  } else if (!connection_) {
    state_ = State::silent;  // its backlog is full, so it has not accepted for long
  }
  return static_cast<bool>(connection_);
}

void Peer::ask() {
  const bool question_is_open = due_ || state_ == State::silent;
  if (question_is_open || !connect()) return;
  const auto question = ledger::Question::are_you_there;
  send(connection_.get(), &question, 1, MSG_NOSIGNAL);
  state_ = State::unknown;
  asked_ = sys::Clock::now();
  due_ = asked_ + kBetweenChecks;
}

bool Peer::deserves_more_time() const {
  const auto process = sys::find_process(ledger::owner_of(connection_.get()).pid.value_or(0));
  if (process && process->stopped) return false;
  // To pass one that waits for a CPU would be unfair, and would add to the load that has made it slow.
  const bool waits_for_a_cpu = process && process->runnable;
  return !sys::passed(asked_ + (waits_for_a_cpu ? 30s : ledger::kPatience));
}

void Peer::listen() {
  if (!connection_) return;
  // Before the reading, so that a peer which answers and goes to sleep in between is not taken for silent.
  const bool is_late = sys::passed(due_);
  const bool is_excused = is_late && deserves_more_time();
  std::array<char, 64> answers{};
  const auto size = recv(connection_.get(), answers.data(), answers.size(), 0);
  if (size < 0 && errno == EAGAIN) {
    if (!is_late) return;
    due_ = sys::Clock::now() + pace::between_checks(kBetweenChecks, asked_);
    if (is_excused) return;
    state_ = State::silent;
  } else if (size > 0 && are_answers({answers.data(), answers.data() + size}) &&
             (due_ || state_ == State::silent)) {
    const bool is_deciding = answers.at(size - 1) == static_cast<char>(ledger::Answer::deciding);
    state_ = is_deciding ? State::deciding : State::waiting;
    hang_ups_ = 0;
  } else {
    state_ = State::gone;
    connection_.reset();
  }
  due_.reset();
}

void Peer::try_again(std::string address) {
  if (connection_) return;
  address_ = std::move(address);
  if (state_ == State::gone) ++hang_ups_;
  state_ = hang_ups_ >= kMostHangUps ? State::silent : State::unknown;
  connect();
}

}  // namespace gpuden::queue
