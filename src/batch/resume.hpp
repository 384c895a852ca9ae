#pragma once

#include "config/listed_commands.hpp"
#include "run/events.hpp"

namespace gpuden::batch {

// The commands that --resume leaves to run. It goes by the results in `logs`, and by the detached sweeps of
// `file` in this working folder. Throws if one of those has not ended.
config::CommandList without_successes(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const run::Listener& listener);

}  // namespace gpuden::batch
