#pragma once

#include "diagnose/fault.hpp"

namespace gpuden::diagnose {

// Reads a log of any size in constant memory, and returns the faults that it shows, likeliest first.
std::vector<Finding> explain_log(int fd);

}  // namespace gpuden::diagnose
