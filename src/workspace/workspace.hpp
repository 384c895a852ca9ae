#pragma once

#include "plan/options.hpp"
#include "sys/text.hpp"
#include "workspace/opencl.hpp"

namespace gpuden::workspace {

// A job's folders, and the variables that point its programs to them.
struct Workspace {
  std::optional<std::string> own_folder;    // made for the job, and removed after it
  std::optional<std::string> shown_as_tmp;  // with --private-tmp
  std::optional<OpenclSetup> opencl;
  sys::Environment variables;
  Strings notices;

  [[nodiscard]] std::string opencl_folder() const { return own_folder.value_or("") + "/.opencl"; }
};

// What is known of the job when its workspace is chosen.
struct WorkspaceUser {
  std::string job_id;
  const sys::Environment& environment;
  std::optional<std::string> scratch;  // the scheduler's
  bool in_batch_job = false;
};

// It changes nothing. Throws if there is no fit place.
Workspace plan_workspace(const plan::WorkspaceRequest& request, std::optional<OpenclSetup> opencl,
                         const WorkspaceUser& user);

}  // namespace gpuden::workspace
