#pragma once

#include "host/host.hpp"
#include "sys/environment.hpp"

namespace gpuden::plan {

struct Masks {
  sys::Environment variables;
  std::optional<std::string> notice;
};

sys::Environment hide_every_gpu();
// For a job that can open every GPU that the caller can.
Masks open_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus, bool uuids);
// For a job that can open only its own.
Masks fenced_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus, bool uuids);

std::optional<std::string> list_uuids(const host::Host& host, const std::vector<host::GpuIndex>& gpus);

}  // namespace gpuden::plan
