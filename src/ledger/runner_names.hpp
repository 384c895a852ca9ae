#pragma once

#include "ledger/listing.hpp"
#include "ledger/visitors.hpp"
#include "sys/process.hpp"

namespace gpuden::ledger {

// The names of a runner: the process that sees a submitted job or a sweep through.
//
// Only one socket can have "runner/ID", so one job never has two runners on a host. The job's own processes
// inherit that name. So it is held for as long as anything of the job lives, whatever else has been killed.
class RunnerNames {
 public:
  // Throws if the job has a runner already.
  RunnerNames(const std::string& id, ControlHandler handler);

  [[nodiscard]] int name() const { return name_.get(); }
  // Readable when there is something to serve.
  [[nodiscard]] int fd() const { return visitors_ ? visitors_->fd() : -1; }
  void serve();

  // Shows it in everyone's `status`.
  void show_as_sweep(const JobInfo& info);
  void show(const SweepCounts& counts);

  // For a forked child, which must keep nothing but the name.
  void drop_all_but_name();

 private:
  std::string id_;
  // Declared before the name, so that those whom it hangs up on find that gone.
  std::optional<Visitors> visitors_;
  sys::Fd name_;
  std::vector<sys::Fd> record_;
  sys::Fd counts_;
  std::optional<SweepCounts> shown_;
};

// The connection becomes readable when the runner is done.
Contact contact_runner(std::string_view id);
// Nothing if it has been killed, and only the job's own processes hold its name.
std::optional<sys::Process> find_living_runner(const Contact& runner);

}  // namespace gpuden::ledger
