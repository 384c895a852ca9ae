#pragma once

#include <variant>

#include "policy/state.hpp"

// The queue's rule. This is the only place that says who may start.
//
//  1. A user's own jobs go by arrival.
//  2. Between users, whoever has used the least lately goes first.
//  3. A waiting job keeps every GPU that it could use, until it has enough. It takes all of them or none.
//  4. A later job may backfill such a GPU if its time limit ends before the first job could start.
//  5. A drained GPU is closed to all jobs, and a booked one to those that might not end in time.
//     A job keeps no closed GPU. A booking whose time has come goes first.
//  6. A job keeps nothing while a long-lived job is in its way; see expectation.hpp.
//  7. A resumable job may borrow any kept GPU, and gives way; see giving_way.hpp.
//
// Every waiter, `status` and a dry run call decide() on what they see of the ledger. It depends on nothing
// else, not even on the order of its lists, so all who see the same agree.
namespace gpuden::policy {

struct Start {
  // The job may take any of these GPUs that are of one model, and any of these CPUs.
  std::vector<GpuId> offered_gpus;
  std::vector<CpuId> offered_cpus;
  // What it is taken to choose, when the jobs behind it are decided.
  std::vector<GpuId> assumed_gpus;
  std::vector<CpuId> assumed_cpus;
  // An earlier job that starts too, and must choose first.
  std::optional<WaiterId> after;
  bool backfills = false;
  bool borrows = false;   // it may not end in time, but gives way
  sys::Deadline promise;  // by which it must end, for the jobs that it backfills from
};

enum class Reason {
  gpus_held,
  cpus_held,
  outside_use,
  users_limit,
  jobs_ahead,
  stopped,
  held,
  booked,
  drained,
  named_reservation,
  giving_way
};

struct Wait {
  Reason reason = Reason::gpus_held;
  // The waiters that stand between this job and enough GPUs and CPUs that no job holds.
  std::vector<WaiterId> hindered_by;
  std::vector<GpuId> kept;         // those that it is the first to keep
  bool is_set_aside = false;       // by rule 6
  std::vector<std::string> stops;  // the running jobs that are to give way to it
};

struct Verdict {
  std::size_t place = 0;  // from 1, among the waiters of its pool
  std::variant<Start, Wait> outcome;
  // While it is the first to keep a GPU: the time by which all who backfill that GPU must end.
  sys::Deadline promise;

  [[nodiscard]] const Start* start() const { return std::get_if<Start>(&outcome); }
  [[nodiscard]] const Wait* wait() const { return std::get_if<Wait>(&outcome); }
};

// A verdict for each of the state's waiters.
std::vector<Verdict> decide(const State& state);

}  // namespace gpuden::policy
