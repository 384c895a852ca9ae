#pragma once

#include "diagnose/fault.hpp"
#include "diagnose/log_scan.hpp"

namespace gpuden::diagnose {

struct Explanation {
  std::vector<Finding> findings;       // likeliest first; a note is a mere hint
  std::optional<Message> first_error;  // only where no cause is named
  // Of the candidates, by the host's checks.
  std::vector<std::string_view> confirmed;
  std::vector<std::string_view> ruled_out;
  std::vector<std::string_view> unsettled;

  [[nodiscard]] bool names_a_cause() const {
    return !findings.empty() && findings[0].sighting.severity != Severity::note;
  }
};

Explanation explain(const LogReading& reading);
// The same, with each candidate checked on a host. The job may have run elsewhere, or the fault may have been
// mended since, so what the log says is never dropped. Only a message with several causes gives way to one
// that is confirmed.
Explanation explain(const LogReading& reading, Scene scene);

// A few words on why a job failed, for a list of jobs: the fault, or else its last error line. gpuden's own
// notices in the log do not count.
std::optional<std::string> summarise_job(int log);

}  // namespace gpuden::diagnose
