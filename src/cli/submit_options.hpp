#pragma once

#include "backend/submit.hpp"
#include "cli/run_options.hpp"

namespace gpuden::cli {

// Those of --name, --after, --retries and --on-end.
std::vector<Option> declare_extras(store::Extras& extras);

// Has each of `run`'s options note its use, in the form in which a job stores it.
void record_use(std::vector<Option>& options, std::vector<std::string>& used);
run::JobSpec parse_recorded_options(const std::vector<std::string>& used);

// The id on stdout, and the rest on stderr.
void print_submitted(const backend::Submitted& job, const run::Listener& listener, bool json = false);

}  // namespace gpuden::cli
