#pragma once

#include "batch/inbox.hpp"
#include "sys/text.hpp"

namespace gpuden::batch {

// For --after. It returns when all of these jobs have succeeded, the runner must stop, or one has ended in
// another way, which it then describes. `on_blocked` is called before each sleep.
std::optional<std::string> await_prerequisites(const Strings& ids, Inbox& inbox,
                                               const std::function<void()>& on_blocked);

}  // namespace gpuden::batch
