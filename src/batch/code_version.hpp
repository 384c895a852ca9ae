#pragma once

#include "store/status.hpp"

namespace gpuden::batch {

// Notes the commit of the git work tree that this process is in, and whether tracked files differ from it.
void note_code_version(store::Status& status);

}  // namespace gpuden::batch
