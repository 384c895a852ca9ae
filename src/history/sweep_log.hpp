#pragma once

#include <set>

#include "config/command_list.hpp"
#include "sys/fd.hpp"

namespace gpuden::history {

// The folder of one `each`: a log for every command, and a file of results that only ever grows.
class SweepLog {
 public:
  // Makes the folder, and keeps a second `each` out of it.
  explicit SweepLog(std::string folder);

  // Whether the command's last run succeeded.
  [[nodiscard]] bool has_succeeded(const config::ListedCommand& command) const {
    return succeeded_.contains(command.key);
  }
  [[nodiscard]] std::string path_of(const config::ListedCommand& command) const;
  [[nodiscard]] const std::string& folder() const { return folder_; }

  // For appending, with the command noted in it.
  [[nodiscard]] sys::Fd open_log(const config::ListedCommand& command) const;
  // `result` is "ok" for a success.
  void note(const config::ListedCommand& command, std::string_view result);

 private:
  std::string folder_;
  sys::Fd results_;
  std::set<std::string, std::less<>> succeeded_;
};

}  // namespace gpuden::history
