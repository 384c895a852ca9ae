#pragma once

#include "run/spec.hpp"
#include "state/observation.hpp"

// `--in`: work on a reservation, or a visit to a running job.
//
// A visit has the job's GPUs through a pool of its own, so it neither waits for the job's inner runs nor
// holds them up. It has no fence, from behind which no debugger could attach. It is ended when the job ends.
namespace gpuden::run {

// Notes in the spec what the id stands for. Throws unless that is the caller's own, and can be entered.
void enter(JobSpec& spec, const std::string& id);
// Throws if the reservation that the job names can never have enough for it.
void check_fits_reservation(const ledger::WaitingJob& job);

void prepare_visit(state::Observation& seen, JobSpec& spec);
// The connection becomes readable when the visited job has ended.
sys::Fd begin_visit(const state::Observation& seen, const std::string& id);

}  // namespace gpuden::run
