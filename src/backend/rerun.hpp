#pragma once

#include "backend/naming.hpp"
#include "backend/submit.hpp"

namespace gpuden::backend {

struct RerunRequest {
  std::vector<JobName>
      names;  // without any, it takes those that `jobs` lists, unless they have been replaced
  batch::Selection::Kind kind = batch::Selection::Kind::all;
  std::function<void(plan::Options&, store::Extras&)> amend;  // if there are new options
};

// One job to run again.
struct Rerun {
  state::SubmittedJob job;
  batch::Selection selection;
  std::optional<std::size_t> commands;  // how many of a sweep's
  bool follows_another = false;         // it is taken only since it was skipped after one that is
};

struct RerunPlan {
  std::vector<Rerun> reruns;  // in the order in which they must be started
  Strings left;               // what has not succeeded and stays so, and why
  std::vector<sys::Error> refusals;
};

RerunPlan plan_reruns(const RerunRequest& request);
// The job keeps its id, and its log goes on.
Submitted start_again(Rerun rerun, const RerunRequest& request, const run::Listener& listener);

}  // namespace gpuden::backend
