#pragma once

#include "backend/submit.hpp"
#include "cli/run_options.hpp"

namespace gpuden::cli {

// --name, --after and the others that `run` does not have.
std::vector<Option> declare_extras(store::Extras& extras);

// Those of `run`'s that a job can have which starts later.
std::vector<Option> declare_stored_options(RunOptions& options);

// The id on stdout, and the rest on stderr.
Option in_reservation_option(RunOptions& options);
// Throws unless --in names a reservation or a booking.
run::JobSpec resolve_stored_spec(const RunOptions& options);

void print_submitted(const backend::Submitted& job, const run::Listener& listener, bool json = false);

}  // namespace gpuden::cli
