#pragma once

#include "batch/selection.hpp"
#include "hold/detach.hpp"
#include "store/job_folder.hpp"
#include "sys/text.hpp"

// What `submit` and `rerun` hand to a runner, and how it gets there.
namespace gpuden::batch {

struct Assignment {
  store::JobFolder folder;  // a draft, for the first run
  int run = 1;
  std::string within;  // the source of the grant that it must keep to
  Selection selection;
};

// The command of gpuden that is a runner. Its operands are an assignment.
constexpr std::string_view kRunnerCommand = "runner";
Assignment parse_assignment(const Strings& operands);

// Starts the runner in a session of its own, and waits until the job is stored and in the queue. It returns
// the runner's first word.
store::Status start_runner(const Assignment& assignment, const std::string& id, sys::Environment environment);

// The runner's side of that. It is told at most once.
class Receipt {
 public:
  // Takes the descriptor from stdout.
  Receipt();
  void give(const store::Status& status);
  // For a forked child, which would keep the caller waiting if the runner were killed.
  void drop() { socket_.reset(); }

 private:
  sys::Fd socket_;
};

}  // namespace gpuden::batch
