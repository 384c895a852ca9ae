#pragma once

#include <string_view>

// What phrases alone cannot tell of a message.
namespace gpuden::diagnose {

// `message` is the line from the rule's first phrase on.
using LineTest = bool (*)(std::string_view message);

// By its name in the tables. Null if there is none.
LineTest find_line_test(std::string_view name);

// Such a test gets the next lines too, since its figures may be wrapped.
bool reads_digits(LineTest test);

}  // namespace gpuden::diagnose
