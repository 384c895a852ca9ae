#pragma once

#include "batch/assignment.hpp"
#include "batch/sweep.hpp"

namespace gpuden::batch {

// One run of a detached sweep, with the journal of its commands.
class StoredSweep {
 public:
  // Notes the selected commands as waiting. `before` is how the sweep's last run has ended.
  StoredSweep(const Assignment& assignment, const store::Description& description,
              const store::Status& before, Runner& runner);

  [[nodiscard]] const std::string& logs() const { return log_.folder(); }
  SweepResult run(const run::JobSpec& spec, SweepHooks hooks);

 private:
  void select(const Selection& selection, const store::Status& before);
  std::vector<config::ListedCommand> take_back(std::size_t line);

  store::JobFolder folder_;
  Runner& runner_;
  history::SweepLog log_;
  store::Journal progress_;
  SweepWork work_;
};

}  // namespace gpuden::batch
