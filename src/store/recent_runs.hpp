#pragma once

#include <string>

#include "sys/text.hpp"

namespace gpuden::store {

// An index of the jobs that are not known to have ended long ago: a folder of empty files named ID.RUN.
//
// A run is added before it is claimed, and is forgotten only by one who has read that this very run is over.
// So an unfinished job is always in it, whoever reruns or lists at the same time. It holds nothing that the
// jobs' folders do not, and is made anew from them if it is missing.
class RecentRuns {
 public:
  explicit RecentRuns(std::string jobs) : jobs_(std::move(jobs)), path_(jobs_ + "/recent") {}

  // Some may have no folder. If the index cannot be made, they are all of the jobs.
  [[nodiscard]] Strings ids() const;
  // Throws if it cannot.
  void add(std::string_view id, int run) const;
  // That run, and those before it.
  void forget(std::string_view id, int run) const;

 private:
  [[nodiscard]] std::string entry(std::string_view id, int run) const;

  std::string jobs_;
  std::string path_;
};

// The ids among a folder's names.
Strings list_job_ids(const std::string& jobs);

}  // namespace gpuden::store
