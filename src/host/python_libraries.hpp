#pragma once

#include "host/python.hpp"
#include "host/python_packages.hpp"

namespace gpuden::host {

// Where a framework's CUDA libraries come from. `linked` is the file of it that is linked to them, or empty
// if it opens them as it runs. A library that nothing shows it to need is left out.
std::vector<ToolkitLibrary> find_toolkit_libraries(const Installation& installation, const Package& package,
                                                   int cuda_major, const std::string& linked);

}  // namespace gpuden::host
