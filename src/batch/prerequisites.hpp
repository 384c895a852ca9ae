#pragma once

#include "batch/inbox.hpp"
#include "store/description.hpp"

namespace gpuden::batch {

// For --after and --after-any. It returns when the job may start, the runner must stop, or a job that had to
// succeed has not, which it then describes. `on_blocked` is called before each sleep.
std::optional<std::string> await_prerequisites(const store::Extras& extras, Inbox& inbox,
                                               const std::function<void()>& on_blocked);

}  // namespace gpuden::batch
