#include "diagnose/install_advice.hpp"

#include <array>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

using Kind = host::Framework::Kind;

struct Build {
  Kind kind;
  int cuda_major;
  int oldest_gpu;  // compute capabilities
  int newest_gpu;
  std::string_view arguments;  // pip's
};

// The best first. JAX and TensorFlow compile for newer GPUs as they run.
constexpr int kAny = 999;
constexpr std::array<Build, 9> kCudaBuilds{{
    {Kind::torch, 13, 75, 129, "torch --index-url https://download.pytorch.org/whl/cu130"},
    {Kind::torch, 12, 50, 90, "torch --index-url https://download.pytorch.org/whl/cu126"},
    {Kind::torch, 12, 75, 129, "torch --index-url https://download.pytorch.org/whl/cu128"},
    {Kind::torch, 11, 37, 90, "torch --index-url https://download.pytorch.org/whl/cu118"},
    {Kind::jax, 13, 75, kAny, "'jax[cuda13]'"},
    {Kind::jax, 12, 52, kAny, "'jax[cuda12]'"},
    {Kind::jax, 11, 52, 90,
     "'jax[cuda11_pip]==0.4.25' -f https://storage.googleapis.com/jax-releases/jax_cuda_releases.html"},
    {Kind::tensorflow, 12, 60, kAny, "'tensorflow[and-cuda]'"},
    {Kind::tensorflow, 11, 35, 90, "'tensorflow[and-cuda]==2.14.1'"},
}};

bool suits(const Build& build, const Scene& scene) {
  const Version driver = scene.driver_version();
  if (!driver.empty() && driver[0] < oldest_driver_for(build.cuda_major)) return false;
  return std::ranges::all_of(scene.host.gpus, [&](const host::Gpu& gpu) {
    const int capability = gpu.capability.value_or(build.oldest_gpu);
    return capability >= build.oldest_gpu && capability <= build.newest_gpu;
  });
}

std::optional<std::string_view> pips_arguments(Kind kind, const Scene& scene) {
  if (scene.host.main_vendor() == "amd") {
    return std::array{"torch --index-url https://download.pytorch.org/whl/rocm6.4", "'jax[rocm7-local]'",
                      "tensorflow-rocm"}
        .at(static_cast<std::size_t>(kind));
  }
  if (scene.host.main_vendor() == "intel")
    return kind == Kind::torch ? std::optional("torch --index-url https://download.pytorch.org/whl/xpu")
                               : std::nullopt;
  const auto* build = std::ranges::find_if(
      kCudaBuilds, [&](const Build& each) { return each.kind == kind && suits(each, scene); });
  return build == kCudaBuilds.end() ? std::nullopt : std::optional(build->arguments);
}

std::string as_shell_word(const std::string& path) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || sys::contains(std::string_view("/._-+"), byte);
  };
  return std::ranges::all_of(path, is_plain) ? path : format("'{}'", sys::replace_all(path, "'", R"('\'')"));
}

}  // namespace

int oldest_driver_for(int cuda_major) {
  for (const auto& [major, driver] : {std::pair{13, 580}, {12, 525}, {11, 450}, {10, 410}}) {
    if (cuda_major >= major) return driver;
  }
  return 0;
}

std::optional<std::string> install_command(const host::Python& python, const host::Framework& framework,
                                           const Scene& scene) {
  const auto arguments = pips_arguments(framework.kind, scene);
  if (!arguments) return std::nullopt;
  const std::string pip = as_shell_word(python.executable) + " -m pip";
  // Two packages of TensorFlow share their files, and JAX loads every plug-in that it finds.
  std::string replaced;
  if (framework.kind == Kind::tensorflow && framework.package != "tensorflow") replaced = framework.package;
  const std::string cuda = "cuda" + framework.toolkit;
  if (framework.kind == Kind::jax && framework.platform == host::Platform::cuda &&
      arguments->find(cuda) == std::string_view::npos)
    replaced = format("jax-{0}-plugin jax-{0}-pjrt", cuda);
  const std::string removal = replaced.empty() ? "" : format("{} uninstall -y {} && ", pip, replaced);
  // pip takes any build of torch for the one that is asked for.
  return format("{}{} install {} {}", removal, pip,
                framework.kind == Kind::torch ? "--force-reinstall" : "--upgrade", *arguments);
}

}  // namespace gpuden::diagnose
