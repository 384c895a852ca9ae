#pragma once

#include <optional>
#include <string>

#include "sys/exit_watch.hpp"
#include "sys/fd.hpp"
#include "sys/poll.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

// Another program, whose output is gathered without waiting for it. It has no input and no terminal, and is
// killed with this object.
class Errand {
 public:
  enum class End { exited, timed_out, said_too_much };
  struct Result {
    End end = End::exited;
    int exit_code = 0;  // 127 if it could not be started
    std::string output;
    std::string errors;
  };

  Errand(Strings command, Time deadline, std::size_t most_bytes);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand();

  void add_to(Poll& poll) const;
  // Nothing while it is under way.
  std::optional<Result> advance();
  Result finish();

 private:
  void gather(Fd& pipe, std::string& text) const;

  Time deadline_;
  std::size_t most_bytes_;
  Fd output_;
  Fd errors_;
  std::optional<pid_t> pid_;  // until it is reaped
  std::optional<ExitWatch> exit_;
  Result result_;
};

}  // namespace gpuden::sys
