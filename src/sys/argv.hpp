#pragma once

#include <string>
#include <vector>

#include "sys/text.hpp"

namespace gpuden::sys {

// As exec takes them. They point into `words`.
inline std::vector<char*> as_argv(Strings& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace gpuden::sys
