#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/selector.hpp"
#include "sys/environment.hpp"

namespace gpuden::config {

struct Exclusion {
  Selector selector;
  std::string file;
};

struct Settings {
  std::vector<Exclusion> exclude;
};

// Adds one file's rules. Rules only ever accumulate, so a later file cannot widen an earlier one's.
void add_settings(Settings& settings, std::string_view text, const std::string& file);
// The site's file, then the user's.
Settings load_settings(const sys::Environment& environment);

}  // namespace gpuden::config
