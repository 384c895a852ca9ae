#pragma once

#include <optional>
#include <span>

#include "config/shell_syntax.hpp"

// How a script's `&`, `wait` and `trap` are read.
namespace gpuden::config {

// A statement without the `&` that puts all of it in the background, and without what follows that.
struct Foreground {
  std::span<const SimpleCommand> parts;
  std::string_view code;
  bool was_in_background = false;
  int pause = 0;  // the seconds of a `sleep` after the &
  bool keeps_pid = false;
};

// Throws for an `&` within the statement that it does not wait for.
Foreground bring_to_foreground(const Statement& statement);

// Whether it only notes or prints a background job's pid, or disowns the job.
bool is_bookkeeping(const SimpleCommand& part);
// Whether it is a trap that only ends the script's background jobs.
bool is_killing_trap(const SimpleCommand& part);

// The lines that run in the background, until a `wait` has them all.
//
// A sweep ends when all of its commands have. A script may instead leave a line running, or kill it, and then
// that line may be a server that never ends. So work may follow such a line only if the script waits for it.
class BackgroundLines {
 public:
  void add(std::size_t line, bool may_never_end);
  void note_pid() { ++pids_; }
  void note_trap(std::size_t line) { trap_ = line; }
  void note_wait(std::size_t line, std::span<const SimpleCommand> parts);
  // For each command. Throws after a wait for only some of the lines.
  void note_command(bool is_foreground_work);
  [[nodiscard]] bool is_any_running() const { return count_ > 0; }
  void check_at_end() const;

 private:
  void check_waits_for_all() const;

  std::size_t count_ = 0;
  std::size_t first_ = 0;
  std::size_t pids_ = 0;     // that have been noted
  std::size_t awaited_ = 0;  // by their pids
  std::optional<std::size_t> partial_wait_;
  std::optional<std::size_t> endless_;
  std::optional<std::size_t> trap_;
};

}  // namespace gpuden::config
