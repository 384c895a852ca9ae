#pragma once

#include "launch/namespaces.hpp"

namespace gpuden::launch {

// Gives this process a read-only /dev without these device files.
void hide_devices(Namespaces& namespaces, const std::vector<std::string>& hidden);

}  // namespace gpuden::launch
