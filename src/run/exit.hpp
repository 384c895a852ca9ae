#pragma once

#include "launch/channel.hpp"

namespace gpuden::run {

// How the process that the user started is to end.
struct Exit {
  std::optional<int> code;
  std::optional<int> signal;
  std::optional<std::string> reason;  // if that is not how the command ended
  launch::End end = launch::End::natural;
  std::string circumstance;     // as in the outcome
  policy::Footprint footprint;  // only in the keeper
};

Exit exit_for(const launch::Outcome& outcome);
// For gpuden's own failure. A command that wraps a program keeps clear of that program's codes.
int exit_code(sys::Error::Kind kind, bool wraps_program);
int exit_code(const std::exception& error, bool wraps_program);

}  // namespace gpuden::run
