#pragma once

#include "diagnose/fault.hpp"
#include "host/python.hpp"

namespace gpuden::diagnose {

std::string_view name_of(host::Framework::Kind kind);
std::string_view name_of(host::Platform platform);
// "PyTorch 2.5.1"
std::string title_of(const host::Framework& framework);

// Why each of them could not use this host's GPUs, with the command that installs a build that could.
std::vector<Finding> examine_frameworks(const host::Python& python, const Scene& scene);

}  // namespace gpuden::diagnose
