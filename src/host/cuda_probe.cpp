#include "host/cuda_probe.hpp"

#include <array>
#include <cstdlib>

#include "sys/library.hpp"

namespace gpuden::host {

std::string probe_cuda_order() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  unsetenv("CUDA_DEVICE_ORDER");
  const sys::Library cuda("libcuda.so.1");
  int count = 0;
  if (!cuda.succeeds("cuInit", 0U) || !cuda.succeeds("cuDeviceGetCount", &count)) return "";
  std::string addresses;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    constexpr int kSize = 32;
    std::array<char, kSize + 1> address{};
    int device = 0;
    if (!cuda.succeeds("cuDeviceGet", &device, ordinal)) return "";
    if (!cuda.succeeds("cuDeviceGetPCIBusId", address.data(), kSize, device)) return "";
    addresses += std::string(address.data()) + "\n";
  }
  return addresses;
}

}  // namespace gpuden::host
