#pragma once

#include <vector>

namespace gpuden::sys {

std::vector<int> allowed_cpus();
void pin_to_cpus(const std::vector<int>& cpus);

}  // namespace gpuden::sys
