#pragma once

#include <gtest/gtest.h>

#include "host/host.hpp"
#include "sys/format.hpp"

namespace gpuden::test {

// Alike, idle, and unconnected. GPU i's UUID starts "GPU-ab<i>".
inline host::Host make_host(int gpus) {
  host::Host made{.cpus = {.allowed = {0}}};
  for (int i = 0; i < gpus; ++i) {
    made.gpus.push_back({.index = host::GpuIndex{i},
                         .pci = {.bus = static_cast<unsigned>(i + 1)},
                         .uuid = format("GPU-ab{}f0000", i),
                         .model = "A100",
                         .node = format("/dev/nvidia{}", i)});
  }
  return made;
}

inline std::vector<int> numbers(const std::vector<host::GpuIndex>& indices) {
  std::vector<int> plain;
  plain.reserve(indices.size());
  for (const auto index : indices) plain.push_back(config::number(index));
  return plain;
}

}  // namespace gpuden::test
