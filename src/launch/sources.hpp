#pragma once

#include <string>
#include <vector>

#include "sys/environment.hpp"
#include "sys/text.hpp"

// What can be read of a command without running anything.
namespace gpuden::launch {

// A word that stands where a program does.
struct Call {
  std::string program;
  Strings options;  // the first of the later words that start with a dash
};

struct Sources {
  Strings shell_words;  // the command's, and its shell scripts'
  std::vector<Call> calls;
  Strings named_in_variables;  // the first word of each value that is assigned
  Strings python_files;
  std::string python;  // their text
  bool is_script = false;
};

Sources gather_sources(const Strings& command, const sys::Environment& caller);

// Whether another program follows its options, as with `env` and `timeout`.
bool is_wrapper(std::string_view program);
// Whether one of the words in `signs` is part of the text.
bool mentions(std::string_view text, std::string_view signs);

}  // namespace gpuden::launch
