#pragma once

#include <sys/types.h>

#include "store/status.hpp"

namespace gpuden::batch {

// The part of a job's log that one try writes.
class JobLog {
 public:
  // From where this file ends now.
  explicit JobLog(int fd);

  // For a command that has failed, it adds what the log says of the cause.
  [[nodiscard]] store::Status with_cause(store::Status result) const;

 private:
  std::string path_;
  off_t start_ = 0;
};

}  // namespace gpuden::batch
