#pragma once

#include "launch/namespaces.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

// Gives this process a read-only /dev without these device files.
void hide_devices(Namespaces& namespaces, const Strings& hidden);

}  // namespace gpuden::launch
