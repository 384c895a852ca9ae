#pragma once

#include <map>

#include "store/journal.hpp"

namespace gpuden::store {

// The journal in a folder of logs that is not a job's own. All sweeps that keep their logs there add to it.
class ResultsFile {
 public:
  // Makes the folder, and keeps a second `each` out of it.
  explicit ResultsFile(const std::string& folder);

  // The folder stays locked until every copy of this is closed, so each command is given one.
  [[nodiscard]] int lock() const { return lock_.get(); }
  void make_room(std::size_t lines) { journal_.make_room(lines); }
  // Throws if the folder has been removed, too.
  void add(Status status);

 private:
  std::string path_;
  std::string working_folder_;
  sys::Fd lock_;
  Journal journal_;
};

// How commands have last fared in one working folder, by their keys.
class PastResults {
 public:
  explicit PastResults(const std::string& working_folder);

  // Each adds what one sweep or one folder of logs knows.
  void add_journal(const std::string& path);
  void add_results_in(const std::string& folder);

  [[nodiscard]] Status status_of(const std::string& key) const;
  [[nodiscard]] bool has_successes_elsewhere() const { return has_successes_elsewhere_; }

 private:
  struct Result {
    State state = State::waiting;
    double written = 0;
  };

  Soundness add_lines(const std::string& path,
                      const std::function<std::optional<Status>(std::string_view)>& decode);

  std::string working_folder_;  // its hash
  std::map<std::string, Result> by_key_;
  bool has_successes_elsewhere_ = false;
};

}  // namespace gpuden::store
