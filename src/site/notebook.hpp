#pragma once

#include <optional>
#include <string>

#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::site {

struct KernelRequest {
  std::string interpreter;  // as for host::read_installation
  std::optional<std::string> name;
  Strings run_options;  // as words of `gpuden run`
};

struct InstalledKernel {
  std::string title;  // as Jupyter shows it
  std::string name;
  std::string folder;
};

// For the user alone. It replaces gpuden's kernel of that name, and no other.
InstalledKernel install_kernel(const KernelRequest& request, const sys::Environment& environment);

}  // namespace gpuden::site
