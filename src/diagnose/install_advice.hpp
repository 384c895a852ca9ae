#pragma once

#include "diagnose/scene.hpp"
#include "host/python.hpp"

namespace gpuden::diagnose {

// The first driver that runs programs of this CUDA.
int oldest_driver_for(int cuda_major);

// A command that installs a build for this host's driver and all of its GPUs. Nothing if there is no such
// build.
std::optional<std::string> install_command(const host::Python& python, const host::Framework& framework,
                                           const Scene& scene);

}  // namespace gpuden::diagnose
