#pragma once

#include "ledger/record.hpp"
#include "plan/options.hpp"
#include "sys/text.hpp"

namespace gpuden::run {

// One job to run.
struct JobSpec : plan::Options {
  Strings command;                    // empty for the user's shell
  std::optional<std::string> script;  // for a command that runs launch::kScriptVariable
  std::optional<Strings> read_as;     // a command that shows better what this one runs
  sys::Deadline ticket;               // otherwise it draws one when it joins the queue
  bool has_own_group = false;         // of processes, which is all that its `kill 0` reaches
  std::optional<std::string> id;      // otherwise it gets a new one
  std::optional<ledger::SweepPart> sweep;
  std::optional<std::string> program;  // for others to see, if not the command's own name
  bool is_resumable = false;
  bool is_held = false;
  bool is_detached = false;            // so that it keeps off its user's reservations, unless it names one
  std::optional<std::string> visited;  // the running job that it enters
  bool must_finish = false;            // exit code 0 becomes a failure if the job was cut short
};

}  // namespace gpuden::run
