#include <map>

#include "diagnose/fault.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// The first word of the clue that starts so, such as a library's name.
std::string named_in(std::string_view clue, std::string_view start) {
  const auto at = clue.find(start);
  if (at == std::string_view::npos) return "";
  return std::string(clue.substr(at, clue.find_first_of(" :,'\"`)}", at) - at));
}

Verdict check_library(const Scene& scene) {
  for (const auto start : sys::words("libcu libnv libnccl libnpp libamdhip librocblas")) {
    const std::string name = named_in(scene.clue, start);
    if (!sys::has_part(name, ".so") || sys::has_part(name, '/')) continue;
    if (const LoadedLibrary library = scene.library(name); !library.path)
      return Sighting{Severity::error, "", {"the loader says " + library.error}};
  }
  Strings evidence;
  for (const std::string& line : scene.ask(host::Probe::cuda_libraries)) {
    if (line.starts_with("absent "))
      evidence.push_back(
          format("LD_LIBRARY_PATH has {}, which does not exist", line.substr(line.find(' ') + 1)));
  }
  return evidence.empty()
             ? Verdict()
             : Sighting{Severity::note, "a toolkit's libraries are not where they are looked for", evidence};
}

Verdict check_clash(const Scene& scene) {
  std::map<std::string, std::string> winners;
  Strings evidence;
  for (const std::string& line : scene.ask(host::Probe::cuda_libraries)) {
    const std::string name = line.substr(0, line.find(' '));
    const std::string path = line.substr(line.find(' ') + 1);
    const std::string& winner = winners.emplace(name, path).first->second;
    // The file's name has the full version.
    if (name != "absent" && sys::base_name(winner) != sys::base_name(path))
      evidence.push_back(format("on LD_LIBRARY_PATH, {} hides {}", winner, path));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::warning, "", evidence};
}

Verdict check_compilers(const Scene& scene) {
  const auto lacks = [&](std::string_view program) {
    return scene.machine.ask(host::Probe::on_path, std::string(program)) == "0";
  };
  const auto home = scene.variable("CUDA_HOME");
  if (home && !scene.facts(*home + "/bin/nvcc"))
    return Sighting{Severity::warning, "", {format("CUDA_HOME is {}, which has no bin/nvcc", *home)}};
  if (!home && sys::has_part(scene.clue, "CUDA_HOME") && lacks("nvcc"))
    return Sighting{Severity::error, "", {"CUDA_HOME is not set, and PATH has no nvcc"}};
  for (const auto program : sys::words("nvcc ptxas hipcc ninja g++")) {
    if (sys::contains_ignoring_case(scene.clue, program) && lacks(program))
      return Sighting{Severity::error, "", {format("PATH has no {}", program)}};
  }
  if (scene.host.gpus.empty() || !lacks("gcc") || !lacks("clang")) return std::nullopt;
  return Sighting{Severity::note, "", {"PATH has no gcc or clang, which Triton and torch.compile need"}};
}

// The highest that the message names, as 80 for 8.0. Triton needs 7.0, and so do most current builds.
int needed_capability(std::string_view clue) {
  if (sys::contains_ignoring_case(clue, "hopper")) return 90;
  int needed = sys::contains_ignoring_case(clue, "ampere") ? 80 : 0;
  const auto first = sys::lower(clue).find("capabilit");
  for (const auto word : sys::words(clue.substr(std::min(first, clue.size())))) {
    const Version version = find_version(word);
    if (version.size() == 2 && version[0] <= 12 && version[1] <= 9)
      needed = std::max(needed, version[0] * 10 + version[1]);
  }
  return needed == 0 ? 70 : needed;
}

Verdict check_generation(const Scene& scene) {
  const int needed = needed_capability(scene.clue);
  Strings evidence;
  for (const auto& gpu : scene.host.gpus) {
    const int capability = gpu.capability.value_or(needed);
    if (capability < needed)
      evidence.push_back(
          format("{} has compute capability {}.{}", describe(gpu), capability / 10, capability % 10));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::note, "", evidence};
}

Verdict check_glibc(const Scene& scene) {
  const Version of_current_wheels{2, 28};
  const Version named = find_version(named_in(scene.clue, "GLIBC_"));
  const Version needed = named.empty() ? of_current_wheels : named;
  const Version present = find_version(scene.machine.ask(host::Probe::libc, "").value_or(""));
  if (present.empty() || present >= needed) return std::nullopt;
  return Sighting{
      Severity::note,
      "",
      {format("this host has glibc {}, and {} {}", to_text(present),
              named.empty() ? "current wheels of PyTorch need" : "the program needs", to_text(needed))}};
}

Verdict check_container_toolkit(const Scene& scene) {
  const auto has = [&](const char* program) {
    return scene.machine.ask(host::Probe::on_path, program) == "1";
  };
  if (!scene.has_nvidia() || (!has("docker") && !has("podman"))) return std::nullopt;
  const bool has_specification =
      !scene.machine.list("/etc/cdi").empty() || !scene.machine.list("/var/run/cdi").empty();
  if (has_specification || (has("docker") && has("nvidia-container-runtime-hook"))) return std::nullopt;
  return Sighting{
      Severity::note,
      "",
      {has("docker") ? "docker is installed, but neither nvidia-container-runtime-hook nor a file in /etc/cdi"
                     : "podman is installed, but /etc/cdi and /var/run/cdi describe no device"}};
}

}  // namespace

std::vector<Fault> build_faults() {
  return {
      {"cuda-library-missing", "a library of the GPU toolkit cannot be found",
       "That very name, with its major version, is neither in the loader's cache, nor on LD_LIBRARY_PATH, "
       "nor in the "
       "program's RPATH. `gpuden doctor --python` looks for a framework's.",
       "Load the module, or install the package, of the CUDA version that the program was built for. If pip "
       "has "
       "installed the library, put its folder on LD_LIBRARY_PATH.",
       "Provide a module for each major version of CUDA and cuDNN that is in use.", check_library},
      {"cuda-library-clash", "libraries of two CUDA installations are mixed",
       "The program loads CUDA libraries from more than one place. Mostly a folder on LD_LIBRARY_PATH hides "
       "those that "
       "came with a wheel, which `gpuden doctor --python` shows.",
       "Unload the CUDA module, or take its folder out of LD_LIBRARY_PATH. Otherwise install the framework "
       "and its "
       "libraries together in a fresh environment.",
       "Keep toolkits out of the default library path.", check_clash},
      {"jit-toolchain", "the program compiles code as it runs, and lacks a compiler or has the wrong one",
       "Inside the job, nvcc, ptxas, gcc or ninja is not on PATH, CUDA_HOME has no toolkit, or `nvcc "
       "--list-gpu-arch` "
       "lacks the GPU.",
       "Load a toolkit of the framework's CUDA version and a compiler in the job's script, and set "
       "CUDA_HOME. In a "
       "container, use a devel image.",
       "Install compilers and Python's headers on the compute nodes too.", check_compilers},
      {"cpu-only-build", "the program was built without support for this GPU",
       "The package's version or configuration names no CUDA or ROCm. `gpuden doctor --python` reads a "
       "framework's.",
       "Install or build its GPU variant; `gpuden doctor --python` prints the command. For conda on a node "
       "without a "
       "GPU, set CONDA_OVERRIDE_CUDA.",
       "Offer GPU builds of the programs that your users run."},
      {"gpu-too-old", "the GPU is older than some code needs",
       "`nvidia-smi --query-gpu=compute_cap --format=csv` is below what the message asks for. Triton needs "
       "7.0; bfloat16 "
       "and FlashAttention 2 need 8.0.",
       "Take a newer GPU, with `gpuden run --model`. Or use float16, another attention back end or an older "
       "release.",
       "Label nodes by GPU generation, so that jobs can ask for one.", check_generation},
      {"glibc-too-old", "the program was built for a newer C or C++ library than this system has",
       "`objdump -T` on the program shows a GLIBC or GLIBCXX version that the named library lacks.",
       "Use a container or an older build, or build it here. A newer libstdc++ can come from conda or a "
       "compiler's "
       "module; glibc cannot be swapped that way.",
       "Provide Apptainer and recent compilers.", check_glibc},
      {"container-toolkit-missing", "the container engine does not know how to pass on a GPU",
       "nvidia-smi works on the host, but there is no nvidia-container-runtime-hook, or no file in /etc/cdi. "
       "Rootless and "
       "snap engines have settings of their own.",
       "Use Apptainer with `--nv`, or ask the admin.",
       "Install the NVIDIA container toolkit. Run `nvidia-ctk runtime configure` for Docker or `nvidia-ctk "
       "cdi generate` "
       "for Podman, and restart the engine.",
       check_container_toolkit},
  };
}

}  // namespace gpuden::diagnose
