#pragma once

#include <optional>
#include <string>

#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::workspace {

struct OpenclSetup {
  Strings runtimes;                   // as a line of an .icd file names them
  Strings library_folders;            // that hold what the runtimes need and would not find
  std::optional<std::string> loader;  // a libOpenCL.so.1, for a host that has none
  Strings notices;

  // Intel's CPU runtime heeds no variable, only the affinity mask.
  [[nodiscard]] bool needs_pinning() const;
};

// Looks in an SDK, a conda environment, a vendors folder, an .icd file or a library. Throws unless a runtime
// loads.
OpenclSetup find_opencl(const std::string& place);

// Adds the runtimes that the caller's loader would find, which drive the host's GPUs.
void add_installed_runtimes(OpenclSetup& setup, const sys::Environment& caller);

// What makes each loader read `folder` and nothing else.
sys::Environment opencl_variables(const OpenclSetup& setup, const std::string& folder,
                                  const sys::Environment& caller);

void write_opencl_folder(const OpenclSetup& setup, const std::string& folder);

}  // namespace gpuden::workspace
