#pragma once

#include <map>

#include "hold/loop.hpp"
#include "launch/channel.hpp"
#include "plan/fence.hpp"
#include "sys/environment.hpp"

namespace gpuden::launch {

// Tells a failure that the fence has caused from any other.
//
// The kernel does not report what it has refused, and a job's errors may go to a terminal. So the files of
// the programs that cannot work behind the fence are watched, and the fence is blamed if one was opened just
// before the job failed. Who has opened it is not known, so that is said as likely and not as certain.
class FenceWatch {
 public:
  // Before the job starts. Where it cannot watch, it blames nothing.
  void begin(const std::vector<plan::Mechanism>& mechanisms, const sys::Environment& caller);
  hold::Holding watch(sys::Poll& poll);
  [[nodiscard]] std::vector<int> descriptors() const;
  void end();

  [[nodiscard]] Outcome explain(Outcome outcome, std::optional<plan::Mechanism> mechanism) const;

 private:
  struct Suspect {
    plan::Freedom needs;
    std::string name;
    std::optional<sys::Time> last_used;
  };

  void catch_up();

  sys::Fd events_;
  sys::Fd slot_;
  std::map<int, Suspect> suspects_;  // by the kernel's number for each watch
};

}  // namespace gpuden::launch
