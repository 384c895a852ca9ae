#pragma once

#include <functional>
#include <string_view>

namespace gpuden::diagnose {

// A longer line comes in pieces that overlap.
constexpr std::size_t kLongestPiece = 16 << 10;

// Calls `visit` with each line of a log that is not empty, and its number, in constant memory. The lines have
// no colour codes and no zero bytes, so that UTF-16 is the ASCII that we look for. A carriage return ends one
// too.
void read_log_lines(int fd, const std::function<void(std::string_view line, std::size_t number)>& visit);

}  // namespace gpuden::diagnose
