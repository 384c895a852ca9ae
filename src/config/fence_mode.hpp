#pragma once

#include <string_view>

namespace gpuden::config {

// Naming a mechanism requires it.
enum class FenceMode { automatic, require, landlock, namespaces, off };

std::string_view name_of(FenceMode mode);
FenceMode parse_fence_mode(std::string_view text);

}  // namespace gpuden::config
