#pragma once

#include <map>

#include "config/terms.hpp"
#include "launch/caller_state.hpp"
#include "ledger/runner_names.hpp"
#include "sys/poll.hpp"
#include "sys/signals.hpp"

namespace gpuden::batch {

// What a runner has been told, by control messages and by signals.
class Inbox {
 public:
  // `within` is the source of the grant that it is started in. Throws if the job has a runner already.
  Inbox(const std::string& id, config::Terms terms, std::string within);
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() = default;

  // Until the poll is over, a child has ended, or it has been told something. It returns the signals that ask
  // it to end.
  std::vector<sys::Signal> wait(sys::Poll poll);
  void wait_until(sys::Time time);

  [[nodiscard]] bool must_stop() const { return interruption_ || cancellations_.contains(0); }
  [[nodiscard]] std::optional<int> interruption() const { return interruption_; }
  // "by root: the reason", if the whole job or the command on that line has been cancelled.
  [[nodiscard]] std::optional<std::string> cancellation(std::size_t line = 0) const;
  void forget_cancellation(std::size_t line) { cancellations_.erase(line); }
  // For a shutdown that has reached another process first.
  void interrupt(int signal) { interruption_ = interruption_.value_or(signal); }
  // Whether it has been extended, promoted or held since the last call.
  bool take_news() { return std::exchange(has_news_, false); }
  sys::Deadline take_ticket() { return std::exchange(ticket_, std::nullopt); }
  // With the extensions.
  [[nodiscard]] const config::Terms& terms() const { return terms_; }

  void set_limit(sys::Duration limit) { terms_.limit = limit; }

  [[nodiscard]] bool is_held() const { return is_held_; }
  void set_held(bool is_held) { is_held_ = is_held; }
  // A hold, or its end, is acknowledged only once the runner has said that it is in force.
  void confirm_hold() { confirmed_hold_ = is_held_; }

  void accept_reruns(bool accepts) { accepts_reruns_ = accepts; }
  // The lines that were asked for, with 0 for all that have failed.
  std::vector<std::size_t> take_reruns() { return std::exchange(reruns_, {}); }

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& within() const { return within_; }
  [[nodiscard]] const launch::CallerState& caller() const { return caller_; }
  ledger::RunnerNames& names() { return names_; }

 private:
  ledger::Reply obey(const ledger::ControlMessage& message);
  ledger::Reply extend(sys::Duration more);

  std::string id_;
  config::Terms terms_;
  std::string within_;
  launch::CallerState caller_ = launch::CallerState::take_over();
  sys::SignalReader signals_;
  ledger::RunnerNames names_;
  std::optional<int> interruption_;
  std::map<std::size_t, std::string> cancellations_;  // by line
  std::vector<std::size_t> reruns_;
  sys::Deadline ticket_;
  bool is_held_ = false;
  std::optional<bool> confirmed_hold_;
  bool has_news_ = false;
  bool accepts_reruns_ = false;
};

}  // namespace gpuden::batch
