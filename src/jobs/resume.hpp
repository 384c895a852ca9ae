#pragma once

#include "config/listed_commands.hpp"
#include "jobs/events.hpp"

namespace gpuden::jobs {

// The commands that --resume leaves to run. It goes by the results in `logs`, and by the detached sweeps of
// `file` in this working folder. Throws if one of those has not ended.
config::CommandList without_successes(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const Listener& listener);

}  // namespace gpuden::jobs
