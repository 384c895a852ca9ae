#pragma once

#include <optional>
#include <string_view>

// What phrases alone cannot tell of a message.
namespace gpuden::diagnose {

// `message` is the line from the rule's first phrase on, and `next` the line after it.
using LineTest = bool (*)(std::string_view message, std::string_view next);

// By its name in the tables. Null if there is none.
LineTest find_line_test(std::string_view name);

}  // namespace gpuden::diagnose
