#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/selector.hpp"
#include "config/units.hpp"

namespace gpuden::plan {

enum class FenceMode { automatic, require, off };

// What the user asked for.
struct Request {
  std::optional<int> gpu_count;
  std::vector<config::Selector> gpu_ids;
  std::optional<std::string> model;
  std::optional<config::Bytes> min_memory;
  std::optional<config::Bytes> share;
  std::optional<int> cpu_count;
  FenceMode fence = FenceMode::automatic;
  bool uuids = false;
  bool debuggable = false;
};

}  // namespace gpuden::plan
