#pragma once

#include "backend/naming.hpp"
#include "backend/submit.hpp"

namespace gpuden::backend {

enum class Rerun {
  whole,
  only_failures,  // what has failed, timed out, been lost or been skipped; in a sweep, those commands
};

// Each job keeps its id, and its log goes on. Without names, it takes all of this host's that qualify. One
// that cannot be started does not keep the others from it, and is passed to `on_failure`.
void rerun(const std::vector<JobName>& names, Rerun which, const run::Listener& listener,
           const std::function<void(const Submitted&)>& tell,
           const std::function<void(const sys::Error&)>& on_failure);

}  // namespace gpuden::backend
