#pragma once

#include <optional>
#include <string>

#include "ledger/record.hpp"
#include "store/usage.hpp"

// How far a submitted job, or one command of a sweep, has come.
namespace gpuden::store {

enum class State { blocked, held, waiting, running, succeeded, failed, cancelled, timed_out, skipped, lost };

std::string name_of(State state);
inline bool is_final(State state) { return state >= State::succeeded; }

// Times are in seconds since 1970.
struct Status {
  State state = State::waiting;
  std::optional<int> exit_code;  // 128 and the number for a signal
  std::string cause;
  std::size_t line = 0;  // of a sweep's command; 0 for a job as a whole
  std::string key;       // of that command, where this tells of a try
  std::string folder;    // a hash of the working folder, in the results that several sweeps share
  std::string host;      // of a job
  std::string boot;      // with the next, whose ledger has its runner
  std::uint32_t network = 0;
  double written = 0;
  std::optional<double> started;
  std::optional<double> ended;
  int tries = 0;
  std::optional<ledger::SweepCounts> counts;  // of a sweep that has ended
  bool awaits_on_end = false;

  int restarts = 0;  // those of its tries that followed a stop of a resumable job
  std::vector<int> gpus;
  std::string commit;
  std::string changes;  // a hash of what differed from that commit; empty if nothing did
  int versions = 0;     // of the code, among a sweep's commands
  std::optional<Usage> usage;
  bool ends_script = false;  // no later line was to run

  // What a job needs to come back after a reboot.
  bool comes_back = false;
  bool is_held = false;  // `held` is only ever shown, in place of the state that it would have otherwise
  std::optional<double> queued;
  std::optional<sys::Duration> limit;  // if it was extended
};

// When it started, on which GPUs, and with which code.
void copy_start(const Status& from, Status& to);

// One line of JSON, without its end.
std::string encode(Status status);
// Nothing for a torn line.
std::optional<Status> decode_status(std::string_view line);

}  // namespace gpuden::store
