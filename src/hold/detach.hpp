#pragma once

#include <functional>
#include <string>
#include <vector>

namespace gpuden::hold {

enum class Outlives {
  caller,  // it belongs to a job, or follows a process, and goes with that
  logout,
};

struct Detachment {
  std::string title;
  std::vector<int> kept;  // descriptors; the standard ones lead nowhere
  Outlives outlives = Outlives::caller;
};

using Settled = std::function<void()>;

// Runs `work` in a process with a session of its own, in /, with all signals blocked. It returns once `work`
// has called `settled` or has become another program, and until then undoes any SIGSTOP. It throws if
// the process would not last as long as is asked.
void detach(const Detachment& how, const std::function<void(const Settled& settled)>& work);

// Throws where nothing that is started can outlive this command.
void check_can_detach();

}  // namespace gpuden::hold
