#pragma once

#include "batch/inbox.hpp"

namespace gpuden::batch {

// For --after. It returns when all of these jobs have succeeded, the runner must stop, or one has ended in
// another way, which it then describes. `on_blocked` is called before each sleep.
std::optional<std::string> await_prerequisites(const std::vector<std::string>& ids, Inbox& inbox,
                                               const std::function<void()>& on_blocked);

}  // namespace gpuden::batch
