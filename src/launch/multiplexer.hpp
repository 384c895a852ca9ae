#pragma once

#include <optional>
#include <string>

#include "sys/environment.hpp"
#include "sys/text.hpp"

// tmux and screen hand their work to a server, and return.
namespace gpuden::launch {

// Which of them these words give work to. `tmux ls` only asks something.
std::optional<std::string> find_multiplexer(const Strings& words);

// Throws if the command is itself such a call, and its work is certain to run outside the lease or to be
// ended as a leftover. In a script, nothing is certain: the line may never run.
void check_work_stays(const Strings& command, const sys::Environment& caller, bool waits_for_all);

}  // namespace gpuden::launch
