#include "workspace/workspace.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::workspace {
namespace {

// One that is absent is made later.
void check_lasting_folder(const std::string& path, bool is_shown_as_tmp, Strings& notices) {
  struct stat status {};
  if (!is_shown_as_tmp && path.size() > kLongestTempPath)
    notices.push_back(format("{} is too long for some programs' sockets", path));
  if (stat(path.c_str(), &status) != 0 && errno == ENOENT) return;
  const auto refuse = [&](std::string_view flaw) {
    throw sys::Error(format("--tmp-dir: {} {}", path, flaw),
                     "name a folder of your own, or one that does not exist yet");
  };
  if (!S_ISDIR(status.st_mode)) refuse("is not a folder that you can reach");
  if (status.st_uid != geteuid()) refuse("belongs to another user");
  if (const auto flaw = find_space_flaw(path)) refuse(*flaw);
  struct stat profilers {};
  if (is_shown_as_tmp && stat((path + "/nvidia").c_str(), &profilers) == 0 &&
      (profilers.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    notices.push_back(format("Nsight Systems 2020 gets no folder until `chmod 700 {}/nvidia`", path));
  if ((status.st_mode & (S_IXGRP | S_IXOTH)) != 0)
    notices.push_back(format("other users can enter {}; `chmod 700` keeps them out", path));
}

// TorchInductor keeps compiled kernels in the temp folder, where they would last for one job only.
void keep_caches(Workspace& workspace, const std::string& base, const WorkspaceUser& user) {
  constexpr const char* kVariable = "TORCHINDUCTOR_CACHE_DIR";
  if (sys::lookup_filled(user.environment, kVariable)) return;
  const bool base_may_vanish = user.in_batch_job || workspace.shown_as_tmp;
  const std::string folder = base_may_vanish && !find_space_flaw("/var/tmp") ? "/var/tmp" : base;
  const std::string cache = format("{}/torchinductor_uid_{}", folder, geteuid());
  // Its content gets executed.
  if (struct stat status{}; lstat(cache.c_str(), &status) == 0 && status.st_uid != geteuid()) {
    workspace.notices.push_back(
        format("TorchInductor's cache is not kept, since {} is another user's", cache));
  } else {
    workspace.variables[kVariable] = cache;
  }
}

}  // namespace

Workspace plan_workspace(const plan::WorkspaceRequest& request, std::optional<OpenclSetup> opencl,
                         const WorkspaceUser& user) {
  Workspace workspace{.opencl = std::move(opencl)};
  TempBase base;
  if (!request.lasting_folder || workspace.opencl) {
    base = choose_temp_base(user.environment, user.scratch, user.in_batch_job);
    workspace.own_folder = temp_folder_path(base.path, user.job_id);
  }
  const std::string temp = request.lasting_folder ? sys::absolute_path(*request.lasting_folder)
                                                  : workspace.own_folder.value_or("");
  if (request.private_tmp) workspace.shown_as_tmp = temp;
  if (request.lasting_folder) {
    check_lasting_folder(temp, request.private_tmp, workspace.notices);
  } else {
    if (base.notice) workspace.notices.push_back(*base.notice);
    keep_caches(workspace, base.path, user);
  }
  // Nsight Compute, cuda-gdb and Ray follow the first.
  for (const char* name : {"TMPDIR", "NSYS_TMPDIR"})
    workspace.variables[name] = request.private_tmp ? "/tmp" : temp;
  if (request.private_tmp && sys::read_link("/proc/self/cwd") == "/tmp")
    workspace.notices.emplace_back(
        "the working folder stays the shared /tmp, which only relative paths reach");
  if (const auto& setup = workspace.opencl) {
    workspace.variables.merge(opencl_variables(*setup, workspace.opencl_folder(), user.environment));
    sys::append(workspace.notices, setup->notices);
  }
  return workspace;
}

}  // namespace gpuden::workspace
