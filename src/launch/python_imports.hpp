#pragma once

#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

// Whether these scripts, or the project's own modules that they import, mention one of the words in `signs`.
// It is also true where those are too many to read.
bool may_mention_with_imports(const Strings& scripts, std::string_view signs, const sys::Environment& caller);

}  // namespace gpuden::launch
