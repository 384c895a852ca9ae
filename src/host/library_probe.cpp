#include "host/library_probe.hpp"

#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

std::string probe_library(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
    return format("error\n{}", sys::printable(dlerror()));
  std::array<char, PATH_MAX> real{};
  const std::string path = realpath(map->l_name, real.data()) != nullptr ? real.data() : map->l_name;
  constexpr int kStubLibrary = 34;
  int version = 0;
  const bool stub = name.starts_with("libcuda.so") &&
                    (sys::has_part(path, "/stubs/") ||
                     sys::Library(name.c_str()).call("cuDriverGetVersion", &version) == kStubLibrary);
  return format("{}\n{}", stub ? "stub" : "found", path);
}

std::string probe_cuda() {
  constexpr int kKernelExecTimeout = 17;
  const sys::Library cuda("libcuda.so.1");
  std::string report = format("cuInit {}\n", cuda.call("cuInit", 0U).value_or(-1));
  int count = 0;
  cuda.call("cuDeviceGetCount", &count);
  for (int ordinal = 0, device = 0; ordinal < count && cuda.succeeds("cuDeviceGet", &device, ordinal);
       ++ordinal) {
    std::array<char, 33> address{'?'};
    std::array<unsigned char, 16> bytes{};
    int watchdog = -1;
    cuda.call("cuDeviceGetPCIBusId", address.data(), 32, device);
    cuda.call("cuDeviceGetAttribute", &watchdog, kKernelExecTimeout, device);
    std::string uuid = "GPU";
    if (!cuda.succeeds("cuDeviceGetUuid", bytes.data(), device)) uuid.assign(1, '?');
    for (std::size_t i = 0; i < bytes.size() && uuid != "?"; ++i)
      uuid += format("{}{:02x}", i % 2 == 0 && i != 2 && i <= 10 ? "-" : "", bytes.at(i));
    report += format("{} {} {}\n", sys::lower(address.data()), uuid, watchdog);
  }
  return report;
}

std::string probe_kernel() {
  // The driver compiles it for whatever card there is.
  constexpr const char* kSquare = R"(.version 3.2
.target sm_30
.address_size 64
.visible .entry square(.param .u64 result, .param .u32 number) {
  .reg .b32 %value;
  .reg .b64 %address;
  ld.param.u64 %address, [result];
  cvta.to.global.u64 %address, %address;
  ld.param.u32 %value, [number];
  mul.lo.u32 %value, %value, %value;
  st.global.u32 [%address], %value;
  ret;
})";
  const sys::Library cuda("libcuda.so.1");
  std::string failure;
  const auto step = [&](const char* name, auto... arguments) {
    const int status = failure.empty() ? cuda.call(name, arguments...).value_or(-1) : 0;
    if (status != 0) failure = format("{} gave {}", name, status);
  };
  int device = 0;
  void* context = nullptr;
  void* module = nullptr;
  void* function = nullptr;
  std::uint64_t memory = 0;
  std::uint32_t number = 4321;
  std::uint32_t result = 0;
  std::array<void*, 2> parameters{&memory, &number};
  step("cuDeviceGet", &device, 0);
  step("cuCtxCreate_v2", &context, 0U, device);
  step("cuModuleLoadData", &module, kSquare);
  step("cuModuleGetFunction", &function, module, "square");
  step("cuMemAlloc_v2", &memory, sizeof result);
  step("cuLaunchKernel", function, 1U, 1U, 1U, 1U, 1U, 1U, 0U, nullptr, parameters.data(), nullptr);
  step("cuMemcpyDtoH_v2", &result, memory, sizeof result);
  if (failure.empty() && result != number * number)
    return format("the kernel computed {} for {} squared", result, number);
  return failure;
}

std::string probe_cuda_order() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  unsetenv("CUDA_DEVICE_ORDER");
  const std::string report = probe_cuda();
  std::string addresses;
  for (const auto line : sys::lines_in(sys::trim(report))) {
    if (!line.starts_with("cuInit")) addresses += format("{}\n", sys::words(line)[0]);
  }
  return addresses;
}

std::string probe_opencl() {
  constexpr unsigned kMost = 64;
  constexpr std::uint64_t kAllTypes = 0xffffffff;
  constexpr unsigned kDeviceName = 0x102b;
  const sys::Library opencl("libOpenCL.so.1");
  std::array<void*, kMost> platforms{};
  unsigned platform_count = 0;
  opencl.call("clGetPlatformIDs", kMost, platforms.data(), &platform_count);
  std::string names;
  for (unsigned i = 0; i < std::min(platform_count, kMost); ++i) {
    std::array<void*, kMost> devices{};
    unsigned count = 0;
    opencl.call("clGetDeviceIDs", platforms.at(i), kAllTypes, kMost, devices.data(), &count);
    for (unsigned j = 0; j < std::min(count, kMost); ++j) {
      std::array<char, 257> name{};
      opencl.call("clGetDeviceInfo", devices.at(j), kDeviceName, name.size() - 1, name.data(),
                  static_cast<std::size_t*>(nullptr));
      names += sys::printable(name.data()) + "\n";
    }
  }
  return names;
}

}  // namespace gpuden::host
