#pragma once

#include <functional>
#include <map>

#include "config/listed_commands.hpp"
#include "sys/fd.hpp"

namespace gpuden::history {

// The folder of one `each`: a log for every command, and a file of results that only ever grows.
class SweepLog {
 public:
  // Makes the folder, and keeps a second `each` out of it.
  explicit SweepLog(std::string folder);

  [[nodiscard]] const std::string& folder() const { return folder_; }
  // The folder stays locked until every copy of this is closed, so each command is given one.
  [[nodiscard]] int lock() const { return results_.get(); }
  // For appending, with the command noted in it.
  [[nodiscard]] sys::Fd open_log(const config::ListedCommand& command) const;
  // `result` is "ok" for a success. Throws if the folder has been removed, too.
  void note(const config::ListedCommand& command, std::string_view result);

 private:
  std::string folder_;
  std::string working_folder_;
  sys::Fd results_;
};

std::string log_path(const std::string& folder, const config::ListedCommand& command);

// What is known of earlier runs of commands, by their keys.
struct PastResults {
  std::map<std::string, bool, std::less<>> has_succeeded;  // in its last run in this working folder
  bool has_successes_elsewhere = false;
};

// Adds a folder's, if it has any. It changes nothing.
void read_results(const std::string& folder, PastResults& past);

// Ends a line that a job has left open, and adds this one. A log that cannot be written stays as it is.
void append_to_log(const std::string& path, std::string_view line);

}  // namespace gpuden::history
