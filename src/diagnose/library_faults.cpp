#include "diagnose/fault.hpp"
#include "diagnose/install_advice.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

Version version_of(const LoadedLibrary& library) {
  return find_version(sys::base_name(library.path.value_or("")));
}

Verdict check_mismatch(const Scene& scene) {
  const Version driver = scene.driver_version();
  if (!scene.has_nvidia()) return std::nullopt;
  Strings evidence;
  for (const char* name : {"libcuda.so.1", "libnvidia-ml.so.1"}) {
    const LoadedLibrary library = scene.library(name);
    const Version version = version_of(library);
    const std::string path = library.path.value_or("");
    // Data-centre GPUs may run a newer libcuda from the toolkit's compatibility package.
    const bool is_compat = sys::has_part(path, "/compat/") && version > driver;
    if (!driver.empty() && !version.empty() && version != driver && !is_compat)
      evidence.push_back(format("{} is {}", name, path));
  }
  const auto& problem = scene.host.usage_problem;
  if (problem && problem->kind == host::UsageProblem::Kind::version_mismatch)
    evidence.push_back(problem->text);
  if (evidence.empty()) return std::nullopt;
  evidence.push_back("the loaded driver is " + to_text(driver));
  return Sighting{Severity::error, "", evidence};
}

Verdict check_too_old(const Scene& scene) {
  const Version driver = scene.driver_version();
  if (driver.empty()) return std::nullopt;
  const LoadedLibrary runtime = scene.library("libcudart.so");
  const Version cuda = version_of(runtime);
  const int oldest = cuda.empty() ? 0 : oldest_driver_for(cuda[0]);
  if (driver >= Version{oldest}) return std::nullopt;
  return Sighting{Severity::warning,
                  "",
                  {format("{} needs driver {} or later", runtime.path.value_or(""), oldest),
                   "the loaded driver is " + to_text(driver)}};
}

Verdict check_architecture(const Scene& scene) {
  if (!scene.has_nvidia() || check_too_old(scene)) return std::nullopt;
  const Version cuda = version_of(scene.library("libcudart.so"));
  for (const auto& [major, oldest] : {std::pair{13, 75}, {12, 50}, {11, 35}}) {
    for (const auto& gpu : scene.host.gpus) {
      if (cuda < Version{major} || gpu.capability.value_or(oldest) >= oldest) continue;
      return Sighting{
          Severity::warning, "", {format("CUDA {} builds no code for {}", cuda[0], describe(gpu))}};
    }
  }
  return std::nullopt;
}

Verdict check_missing(const Scene& scene) {
  if (!scene.has_nvidia()) return std::nullopt;
  const LoadedLibrary library = scene.library("libcuda.so.1");
  return library.path ? Verdict() : Sighting{Severity::error, "", {library.error}};
}

Verdict check_stub(const Scene& scene) {
  for (const char* name : {"libcuda.so.1", "libcuda.so"}) {
    const LoadedLibrary library = scene.library(name);
    if (!library.is_cuda_stub) continue;
    return Sighting{scene.has_nvidia() ? Severity::error : Severity::note,
                    "",
                    {format("{} is {}", name, library.path.value_or(""))}};
  }
  return std::nullopt;
}

std::string vendors_folder(const Scene& scene) {
  return scene.variable("OCL_ICD_VENDORS")
      .value_or(scene.variable("OPENCL_VENDOR_PATH").value_or("/etc/OpenCL/vendors"));
}

Strings icd_files(const Scene& scene) {
  const std::string folder = vendors_folder(scene);
  if (folder.ends_with(".icd")) return {folder};
  Strings files;
  for (const auto& name : scene.machine.list(folder)) {
    if (name.ends_with(".icd"))
      files.push_back(format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name));
  }
  std::ranges::sort(files);
  return files;
}

Verdict check_no_platform(const Scene& scene) {
  const std::string folder = vendors_folder(scene);
  if (!icd_files(scene).empty() || scene.variable("OCL_ICD_FILENAMES") || sys::has_part(folder, ".so"))
    return std::nullopt;
  // Most machines run no OpenCL at all.
  const bool wanted = scene.variable("OCL_ICD_VENDORS") || scene.variable("OPENCL_VENDOR_PATH");
  return Sighting{wanted ? Severity::warning : Severity::note, "", {format("{} has no .icd file", folder)}};
}

Verdict check_dangling(const Scene& scene) {
  Strings evidence;
  for (const auto& file : icd_files(scene)) {
    const std::string text = scene.text(file);
    const std::string name(sys::trim(std::string_view(text).substr(0, text.find('\n'))));
    const LoadedLibrary library =
        name.empty() ? LoadedLibrary{.error = "it names no library"} : scene.library(name);
    if (!library.path) evidence.push_back(format("{}: {}", file, library.error));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::warning, "", evidence};
}

}  // namespace

std::vector<Fault> library_faults() {
  return {
      {"driver-library-mismatch", "NVIDIA's libraries and the loaded driver are of different versions",
       "The version in /proc/driver/nvidia/version differs from the one in the name of the file that "
       "libcuda.so.1 or libnvidia-ml.so.1 leads to.",
       "Take folders with another libcuda out of LD_LIBRARY_PATH. If there are none, use another node.",
       "Reboot, or reload the modules, and keep the driver out of unattended upgrades.", check_mismatch,
       Silence::clears},
      {"driver-too-old", "the program's CUDA is newer than the driver supports",
       "The driver is below 450 for CUDA 11, 525 for CUDA 12, or 580 for CUDA 13. PTX needs the matching "
       "minor version too.",
       "Install a build of the program for an older CUDA.", "Upgrade the driver.", check_too_old},
      {"no-kernel-image", "the program has no code for this GPU's architecture",
       "`cuobjdump --list-elf` on the program does not list the GPU's compute capability.",
       "Rebuild for this GPU, or choose another with `gpuden run --model`.",
       "Label nodes by GPU model, so that jobs can ask for one.", check_architecture},
      {"libcuda-missing", "the driver's libcuda.so.1 cannot be found",
       "It is neither in the loader's cache nor in LD_LIBRARY_PATH. It comes with the driver, not with the "
       "toolkit.",
       "Run on a GPU node. Start a container with `--nv` or `--gpus`.",
       "Install the driver's compute libraries, and run `ldconfig`.", check_missing, Silence::clears},
      {"stub-libcuda", "the toolkit's placeholder is loaded in place of libcuda",
       "libcuda.so.1 or libcuda.so leads to the link-time stub, mostly in a folder named stubs.",
       "Take that folder out of LD_LIBRARY_PATH and the program's RPATH. It belongs in LIBRARY_PATH only.",
       "Take it out of module files and ld.so.conf.", check_stub, Silence::clears},
      {"opencl-no-platform", "OpenCL has no platform",
       "The loader's folder (OCL_ICD_VENDORS, OPENCL_VENDOR_PATH or /etc/OpenCL/vendors) has no .icd file.",
       "Without root: `micromamba create -p ~/cl -c conda-forge pocl-cpu`, then `gpuden run -g 0 --opencl "
       "~/cl -- PROGRAM`.",
       "Install the GPU vendor's OpenCL package, or pocl-opencl-icd.", check_no_platform, Silence::clears},
      {"opencl-dangling-icd", "an OpenCL vendor file names a library that cannot be loaded",
       "The one line of an .icd file does not lead to a loadable library.",
       "Start the program with `gpuden run --opencl DIR`, naming the runtime's folder or library.",
       "Correct or delete the file.", check_dangling, Silence::clears},
  };
}

}  // namespace gpuden::diagnose
