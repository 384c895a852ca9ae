#pragma once

#include <sys/resource.h>

#include "batch/inbox.hpp"
#include "batch/job_log.hpp"
#include "launch/channel.hpp"
#include "run/events.hpp"
#include "run/spec.hpp"
#include "store/status.hpp"

namespace gpuden::batch {

// What the process of a command needs from the one that starts it. Its stdout and stderr are the log.
struct ChildHooks {
  run::Listener listener;
  std::function<void(const std::exception&)> on_failure;
  std::function<void()> on_start;
};

struct AttemptSetup {
  run::JobSpec spec;   // with its id
  std::string folder;  // to work in
  std::string input = "/dev/null";
  std::function<void()> check_copies;  // of its script and its input, just before it starts
  int restarts = 0;
  bool watches_scripts_end = false;
  // Then its start is on the disk before it starts, so that no power cut can make it start twice.
  bool awaits_record = false;
  std::vector<int> locks;  // the job inherits them
  ChildHooks hooks;
  // If there is one, the job outlives its runner, and this is called with its statuses in that case.
  std::function<void(const store::Status&)> note_without_runner;
};

bool has_reached_time_limit(const store::Status& result);
bool has_given_way(const store::Status& result);

// One try at a command, in a child that does what `gpuden run` would.
//
// The result comes from the job's keeper, and not from the child's exit. So if the child alone is killed, the
// runner still learns how the job ended, and never starts it again beside itself.
class Attempt {
 public:
  Attempt(const AttemptSetup& setup, Inbox& inbox, sys::Fd log);

  // Readable when there is something to take in.
  [[nodiscard]] int fd() const;
  // Call it after each of the runner's waits.
  void catch_up();
  void signal(int number) const;
  // Ends it if it has no lease yet, and otherwise does nothing. The runner cannot know which, so it writes to
  // a pipe that raises SIGTERM in the child, and the child disarms that pipe before it starts the command.
  void withdraw();
  // For one that awaits the record of its start.
  void let_start() const { reports_.send({}); }

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] bool is_withdrawn() const { return is_withdrawn_; }
  [[nodiscard]] bool has_queued() const { return has_queued_; }
  // With its GPUs and its code, once it has its lease.
  [[nodiscard]] const std::optional<store::Status>& start() const { return start_; }
  // Why it waits outside the queue. It is told once.
  std::optional<std::string> take_hindrance() { return std::exchange(hindrance_, std::nullopt); }
  [[nodiscard]] bool is_over() const;

  // Once it is over. `cancellation` is what the runner has been told of that.
  store::Status conclude(const std::optional<std::string>& cancellation);
  // Whether its shell has exited before the end of its text.
  [[nodiscard]] bool has_exited_early() const;
  // The child's own.
  [[nodiscard]] int wait_status() const { return wait_status_.value_or(0); }

 private:
  Attempt(const AttemptSetup& setup, Inbox& inbox, sys::Fd log,
          std::pair<launch::Channel, launch::Channel> ends);
  void take_in(store::Status report);

  std::string id_;
  launch::Channel reports_;
  sys::Pipe withdrawal_ = sys::make_pipe();
  JobLog log_;
  pid_t child_ = 0;
  std::optional<int> wait_status_;
  std::optional<store::Status> result_;
  std::optional<store::Status> start_;
  std::optional<std::string> hindrance_;
  std::optional<sys::Pipe> scripts_end_;
  rusage used_{};
  bool has_queued_ = false;
  bool is_withdrawn_ = false;
  // To a job that runs on although the child and the keeper have both been killed.
  std::optional<ledger::Contact> orphan_;
};

}  // namespace gpuden::batch
