#pragma once

#include <functional>

#include "ledger/lease.hpp"
#include "queue/applicant.hpp"

// A job's way through the queue: it reads the ledger, asks the policy, and takes its GPUs or sleeps.
namespace gpuden::queue {

// Called once the job really has to wait, and again when its place has changed. The contents have the job
// too.
using Report =
    std::function<void(const ledger::Contents& contents, std::size_t place, const sys::Chore& meanwhile)>;

// The lease or, if the deadline passes, what the job saw last. Jobs ahead that are just starting are waited
// for even then.
std::variant<ledger::Lease, ledger::Contents> wait_for_turn(Applicant& applicant, sys::Deadline deadline,
                                                            const Report& report);

struct Rehearsal {
  bool would_start = false;  // on what the applicant has chosen last
  ledger::Contents contents;
};

// The same steps with a deadline of now. It takes nothing, and holds up nobody.
Rehearsal rehearse(Applicant& applicant);
// For a ledger that was recorded.
Rehearsal rehearse_on(ledger::Contents contents, Applicant& applicant);

}  // namespace gpuden::queue
