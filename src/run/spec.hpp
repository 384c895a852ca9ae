#pragma once

#include "config/terms.hpp"
#include "ledger/record.hpp"
#include "plan/request.hpp"
#include "sys/clock.hpp"
#include "workspace/workspace.hpp"

namespace gpuden::run {

// A job as its user has described it.
struct JobSpec {
  plan::Request request;
  std::vector<std::string> command;        // empty for the user's shell
  std::optional<std::string> script;       // for a command that runs launch::kScriptVariable
  std::optional<config::FenceMode> fence;  // otherwise the settings say
  std::optional<sys::Duration> longest_wait;
  config::Terms terms;
  std::optional<std::string> id;  // otherwise it gets a new one
  std::optional<ledger::SweepPart> sweep;
  std::optional<std::string> program;  // for others to see, if not the command's own name
  std::string note;
  workspace::WorkspaceRequest workspace;
  std::optional<std::string> opencl_place;
  bool per_rank = false;
  bool wait_all = false;
  bool must_finish = false;  // exit code 0 becomes a failure if the job was cut short
};

}  // namespace gpuden::run
