#pragma once

#include "diagnose/fault.hpp"

namespace gpuden::cli {

// With `brief_notes`, a note takes a line or two, and no advice.
void print_findings(const std::vector<diagnose::Finding>& findings, bool json, bool brief_notes);
// Breaks at spaces to fit 80 columns. Lines that start with a space are code, and stay as they are.
std::string wrap(std::string_view label, std::string_view text);

}  // namespace gpuden::cli
