#include "diagnose/frameworks.hpp"

#include <array>

#include "diagnose/install_advice.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

using host::Framework;
using host::Platform;

int major_of(std::string_view toolkit) {
  return sys::to_number<int>(toolkit.substr(0, toolkit.find('.'))).value_or(0);
}

Platform platform_of(const host::Host& host) {
  if (host.main_vendor() == "amd") return Platform::rocm;
  return host.main_vendor() == "intel" ? Platform::xpu : Platform::cuda;
}

// Machine code runs on later GPUs of its own generation, and PTX on every later one.
bool runs_on(std::string_view architecture, int capability) {
  const auto digits = architecture.substr(architecture.find('_') + 1);
  const auto number = sys::to_number<int>(digits.substr(0, digits.find_first_not_of("0123456789")));
  if (!number) return false;
  if (digits.ends_with('a')) return *number == capability;
  return *number <= capability && (architecture.starts_with("compute_") || *number / 10 == capability / 10);
}

// For a build that does not list its architectures: what its CUDA can compile for at all.
bool could_run_on(const Framework& framework, int capability) {
  const int major = major_of(framework.toolkit);
  if (major == 0) return true;
  const int oldest = major >= 13 ? 75 : (major == 12 ? 50 : 35);
  if (framework.kind != Framework::Kind::torch) return capability >= oldest;
  const Version cuda = find_version(framework.toolkit);
  const bool is_too_new = (capability >= 100 && cuda < Version{12, 8}) ||
                          (capability >= 90 && cuda < Version{11, 8}) || (capability >= 80 && major < 11);
  return capability >= oldest && (cuda.empty() || !is_too_new);
}

// The kernel writes gfx90a as 90010.
Strings amd_architectures(const Scene& scene) {
  const std::string nodes = "/sys/class/kfd/kfd/topology/nodes";
  Strings names;
  for (const std::string& node : scene.machine.list(nodes)) {
    const std::string properties = scene.text(format("{}/{}/properties", nodes, node));
    const auto words = sys::words(properties);
    const auto key = std::ranges::find(words, "gfx_target_version");
    const int version = words.end() - key > 1 ? sys::to_number<int>(key[1]).value_or(0) : 0;
    if (version > 0)
      names.push_back(format("gfx{}{}{:x}", version / 10000, version / 100 % 100, version % 100));
  }
  return names;
}

class Examination {
 public:
  Examination(const host::Python& python, const Framework& framework, const Scene& scene,
              std::vector<Finding>& findings)
      : python_(python), framework_(framework), scene_(scene), findings_(findings) {}

  void run() {
    const bool has_gpu = scene_.host.has_discrete_gpu();
    if (has_gpu && framework_.platform && framework_.platform != platform_of(scene_.host))
      return report_platform();
    if (framework_.platform == Platform::rocm) check_amd_architectures();
    if (framework_.platform != Platform::cuda) return;
    if (framework_.unused_plugin) {
      report("cuda-library-clash", Severity::error, "has a CUDA plug-in of another version",
             {format("{} is installed beside jaxlib {}", *framework_.unused_plugin, framework_.version)});
    }
    check_driver();
    check_architectures();
    check_libraries();
  }

 private:
  [[nodiscard]] std::string advice_to_install() const {
    const auto command = install_command(python_, framework_, scene_);
    if (!command)
      return "No build that gpuden knows of suits this driver and all of these GPUs. Use another host, or "
             "build it from source.";
    return format("{}\n  {}",
                  framework_.is_from_conda
                      ? "It came from conda. Install its GPU variant there, or replace it:"
                      : "Install a build that suits this host:",
                  *command);
  }

  void report(std::string_view id, Severity severity, std::string_view predicate, Strings evidence,
              std::optional<std::string> advice = std::nullopt) {
    findings_.push_back(make_finding(
        *find_fault(id), {severity, format("{} {}", title_of(framework_), predicate), std::move(evidence),
                          advice ? *std::move(advice) : advice_to_install()}));
  }

  void report_platform() {
    report("cpu-only-build", Severity::error,
           format("was built without {}", name_of(platform_of(scene_.host))),
           {format("it is a build for {}, and this host has {}",
                   name_of(framework_.platform.value_or(Platform::cpu)), describe(scene_.host.gpus[0]))});
  }

  void check_driver() {
    const Version driver = scene_.driver_version();
    const int oldest = oldest_driver_for(major_of(framework_.toolkit));
    if (driver.empty() || driver[0] >= oldest) return;
    // Data-centre GPUs may run a newer libcuda from the toolkit's compatibility package.
    const std::string libcuda = scene_.library("libcuda.so.1").path.value_or("");
    if (sys::has_part(libcuda, "/compat/") && find_version(sys::base_name(libcuda)) >= Version{oldest})
      return;
    report("driver-too-old", Severity::error, "needs a newer driver",
           {format("CUDA {} needs driver {} or later, and the loaded one is {}", framework_.toolkit, oldest,
                   to_text(driver))});
  }

  void report_missing_code(Strings evidence, bool is_for_all) {
    if (evidence.empty()) return;
    evidence.push_back(framework_.architectures.empty()
                           ? format("it is built for CUDA {}", framework_.toolkit)
                           : "it has code for " + sys::join(framework_.architectures, " "));
    report("no-kernel-image", is_for_all ? Severity::error : Severity::warning,
           is_for_all ? "has no code for this host's GPUs" : "has no code for some of this host's GPUs",
           std::move(evidence));
  }

  void check_architectures() {
    Strings evidence;
    const auto cards = scene_.host.counted(host::kNvidiaName);
    for (const auto index : cards) {
      const host::Gpu& gpu = scene_.host.at(index);
      if (!gpu.capability) continue;
      const int capability = *gpu.capability;
      const auto suits = [&](const std::string& architecture) { return runs_on(architecture, capability); };
      const bool runs = framework_.architectures.empty()
                            ? could_run_on(framework_, capability)
                            : std::ranges::any_of(framework_.architectures, suits);
      if (!runs)
        evidence.push_back(
            format("{} has compute capability {}.{}", describe(gpu), capability / 10, capability % 10));
    }
    const bool is_for_all = evidence.size() == cards.size();
    report_missing_code(std::move(evidence), is_for_all);
  }

  void check_amd_architectures() {
    if (framework_.architectures.empty() || scene_.variable("HSA_OVERRIDE_GFX_VERSION")) return;
    const Strings present = amd_architectures(scene_);
    Strings evidence;
    for (const std::string& name : present) {
      if (!sys::contains(framework_.architectures, name)) evidence.push_back("a GPU here is a " + name);
    }
    const bool is_for_all = evidence.size() == present.size();
    report_missing_code(std::move(evidence), is_for_all);
  }

  void check_libraries() {
    Strings missing;
    Strings hidden;
    for (const host::ToolkitLibrary& library : framework_.libraries) {
      if (!library.picked) missing.push_back(library.name);
      if (library.own && library.picked != library.own)
        hidden.push_back(
            format("the loader takes {} in place of {}", library.picked.value_or(""), *library.own));
    }
    if (!missing.empty()) {
      report("cuda-library-missing", scene_.has_nvidia() ? Severity::error : Severity::note,
             "lacks some of CUDA's libraries",
             {format("neither its packages nor the loader's path have {}", sys::join(missing, ", "))});
    }
    if (!hidden.empty()) {
      report("cuda-library-clash", Severity::warning, "gets other CUDA libraries than its own",
             std::move(hidden), "Unload the CUDA module, or take that folder out of LD_LIBRARY_PATH.");
    }
  }

  const host::Python& python_;
  const Framework& framework_;
  const Scene& scene_;
  std::vector<Finding>& findings_;
};

}  // namespace

std::string_view name_of(Framework::Kind kind) {
  return std::array{"PyTorch", "JAX", "TensorFlow"}.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Platform platform) {
  return std::array{"CPU", "CUDA", "ROCm", "XPU"}.at(static_cast<std::size_t>(platform));
}

std::string title_of(const Framework& framework) {
  return format("{} {}", name_of(framework.kind), sys::printable(framework.version));
}

std::vector<Finding> examine_frameworks(const host::Python& python, const Scene& scene) {
  std::vector<Finding> findings;
  for (const Framework& framework : python.frameworks) Examination(python, framework, scene, findings).run();
  return findings;
}

}  // namespace gpuden::diagnose
