#pragma once

#include <map>

#include "launch/caller_state.hpp"
#include "ledger/runner_names.hpp"
#include "run/events.hpp"
#include "sys/signals.hpp"

namespace gpuden::batch {

// How a process that runs one job tells of it. Its stdout and stderr are the job's log.
struct Voice {
  run::Listener listener;
  std::function<void(const std::exception&)> on_failure;
};

// What the process that sees a submitted job or a sweep through has been told, by orders and by signals.
class Runner {
 public:
  // `within` is the source of the grant that it is started in. Throws if the job has a runner already.
  Runner(const std::string& id, std::optional<sys::Duration> time_limit, std::string within, Voice voice);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() = default;

  // Until one of these is ready, a child has ended, or it has been told something. It returns the signals
  // that ask it to end.
  std::vector<sys::Signal> wait(std::vector<pollfd> fds, sys::Deadline deadline);

  [[nodiscard]] bool must_stop() const { return interruption_ || cancellations_.contains(0); }
  [[nodiscard]] std::optional<int> interruption() const { return interruption_; }
  // "by root: the reason", if the whole job or the command on that line has been cancelled.
  [[nodiscard]] std::optional<std::string> cancellation(std::size_t line = 0) const;
  void forget_cancellation(std::size_t line) { cancellations_.erase(line); }
  // With the extensions.
  [[nodiscard]] std::optional<sys::Duration> time_limit() const { return time_limit_; }

  void accept_reruns(bool accepts) { accepts_reruns_ = accepts; }
  // The lines that were asked for, with 0 for all that have failed.
  std::vector<std::size_t> take_reruns() { return std::exchange(reruns_, {}); }

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& within() const { return within_; }
  [[nodiscard]] const Voice& voice() const { return voice_; }
  [[nodiscard]] const launch::CallerState& caller() const { return caller_; }
  ledger::RunnerNames& presence() { return presence_; }

  std::function<void()> in_child = [] {};

 private:
  ledger::Reply obey(const ledger::ControlMessage& message);
  ledger::Reply extend(sys::Duration more);

  std::string id_;
  std::optional<sys::Duration> time_limit_;
  std::string within_;
  Voice voice_;
  launch::CallerState caller_ = launch::CallerState::take_over();
  sys::SignalReader signals_;
  ledger::RunnerNames presence_;
  std::optional<int> interruption_;
  std::map<std::size_t, std::string> cancellations_;  // by line
  std::vector<std::size_t> reruns_;
  bool accepts_reruns_ = false;
};

}  // namespace gpuden::batch
