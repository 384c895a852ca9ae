#pragma once

#include "store/status.hpp"

namespace gpuden::batch {

// All that decides what follows one try at a command.
struct TryEnd {
  store::State state = store::State::failed;
  bool has_started = false;
  int retries_left = 0;
  bool may_restart = false;  // it is resumable, and has been stopped to go on later
  bool was_killed_waiting = false;
  bool failure_ends_sweep = false;  // under `set -e`
  bool has_exited_script = false;
  bool is_id_taken = false;  // by jobs that were submitted inside it; an id cannot be in the ledger twice

  bool is_to_rejoin = false;    // it was withdrawn only to be held, or let go
  bool is_withdrawn = false;    // the runner has asked it to leave the queue
  bool is_stopping = false;     // the runner starts no more commands
  bool is_interrupted = false;  // by a signal
};

enum class Step {
  finish,
  finish_and_stop,
  retry,
  restart,
  rejoin,    // the queue, in its old place
  put_back,  // it has not run
  forget,    // its result is not to be trusted
};

constexpr Step next_step(const TryEnd& end) {
  // One that ends well after our signal may only have saved its state.
  if (end.is_interrupted) return Step::forget;
  if (end.is_withdrawn && !end.has_started)
    return end.is_to_rejoin && !end.is_stopping ? Step::rejoin : Step::put_back;
  if (end.is_stopping) return Step::finish;
  if (end.was_killed_waiting) return Step::rejoin;
  if (end.may_restart && !end.is_id_taken) return Step::restart;

  // What gpuden itself has refused would be refused again.
  const bool has_failed_by_itself = end.state == store::State::failed && end.has_started;
  if (has_failed_by_itself && end.retries_left > 0 && !end.is_id_taken) return Step::retry;
  const bool stops_on_error = end.failure_ends_sweep && end.state != store::State::succeeded;
  return stops_on_error || end.has_exited_script ? Step::finish_and_stop : Step::finish;
}

}  // namespace gpuden::batch
