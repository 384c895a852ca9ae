#pragma once

#include <map>
#include <string_view>

namespace gpuden::fuzz {

// Each takes any bytes. It may throw sys::Error, and aborts where a rule is broken.
using Target = void (*)(std::string_view input);

// By the name of its folder of seeds.
const std::map<std::string_view, Target>& targets();

}  // namespace gpuden::fuzz
