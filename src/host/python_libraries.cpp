#include "host/python_libraries.hpp"

#include <map>

#include "host/library_probe.hpp"
#include "host/program_probe.hpp"
#include "sys/child.hpp"
#include "sys/clock.hpp"
#include "sys/environment.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

using Paths = std::map<std::string, std::optional<std::string>>;  // by the library's name

bool is_toolkits(std::string_view name) {
  const auto parts = sys::split(name, '.');
  return parts.size() >= 3 && parts[1] == "so" &&
         sys::is_one_of(parts[0],
                        "libcudart libcublas libcublasLt libcudnn libcufft libcusparse libcusolver "
                        "libnccl libnvJitLink");
}

// The copies that pip has put in nvidia/*/lib, that a wheel carries, or that conda has installed.
Paths find_own_copies(const Installation& installation, const Package& package) {
  Strings folders{package.file(package.name + "/lib")};
  Strings sites;
  for (const Package& each : installation.packages) {
    if (sys::contains(sites, each.site)) continue;
    sites.push_back(each.site);
    for (const std::string& name : sys::list_directory(each.file("nvidia")))
      folders.push_back(each.file("nvidia/" + name + "/lib"));
  }
  if (sys::exists(installation.prefix + "/conda-meta")) folders.push_back(installation.prefix + "/lib");
  Paths copies;
  for (const std::string& folder : folders) {
    for (const std::string& name : sys::list_directory(folder)) {
      if (is_toolkits(name)) copies.emplace(name, sys::absolute_path(format("{}/{}", folder, name)));
    }
  }
  return copies;
}

// The loader itself resolves the file's needs, and runs none of its code.
Paths ask_loader(const std::string& linked) {
  const std::string answer =
      sys::ask_child([&] { return probe_program("ldd\n" + linked); }, 30s).value_or("");
  Paths picks;
  for (const auto line : sys::lines_in(answer)) {
    const auto arrow = line.find(" => ");
    const auto name = sys::trim(line.substr(0, arrow));
    if (arrow == std::string_view::npos || !is_toolkits(name)) continue;
    const std::string path(line.substr(arrow + 4, line.rfind(" (0x") - arrow - 4));
    picks.emplace(name, path == "not found" ? std::nullopt : std::optional(sys::absolute_path(path)));
  }
  return picks;
}

std::optional<std::string> find_on_library_path(const std::string& name) {
  const std::string folders = sys::lookup(sys::current_environment(), "LD_LIBRARY_PATH").value_or("");
  for (const auto folder : sys::split(folders, ':')) {
    const std::string path = format("{}/{}", folder.empty() ? "." : folder, name);
    if (sys::exists(path)) return sys::absolute_path(path);
  }
  return std::nullopt;
}

std::optional<std::string> find_on_system(const std::string& name) {
  const std::string answer = sys::ask_child([&] { return probe_library(name); }, 30s).value_or("");
  return answer.starts_with("found\n") ? std::optional(answer.substr(answer.find('\n') + 1)) : std::nullopt;
}

// Then it is somewhere, though not where we know to look.
bool has_package_for(const Installation& installation, std::string_view library) {
  const std::string name = sys::lower(library.substr(3, library.find('.') - 3));
  return installation.find_like(name == "cudart" ? "nvidia-cuda-runtime" : "nvidia-" + name) != nullptr;
}

// For a framework that opens them by name. LD_LIBRARY_PATH comes before its own folders, which are a RUNPATH.
Paths search_by_name(const Package& package, int cuda_major, const Paths& own) {
  const std::string cudnn = package.requirement("nvidia-cudnn").value_or("");
  const bool has_cudnn_8 = sys::has_part(cudnn, "=8.") || sys::has_part(cudnn, ">=8");
  std::vector names{format("libcudart.so.{}", cuda_major == 11 ? "11.0" : std::to_string(cuda_major)),
                    format("libcublas.so.{}", cuda_major)};
  if (!cudnn.empty() || cuda_major == 11)
    names.emplace_back(has_cudnn_8 || cudnn.empty() ? "libcudnn.so.8" : "libcudnn.so.9");
  for (const auto& [name, path] : own) {
    const bool is_often_hidden = name.starts_with("libnvJitLink") || name.starts_with("libcudnn");
    if (is_often_hidden && find_on_library_path(name)) names.push_back(name);
  }
  Paths picks;
  for (const std::string& name : names) {
    auto& pick = picks[name] = find_on_library_path(name);
    if (!pick && !own.contains(name)) pick = find_on_system(name);
  }
  return picks;
}

}  // namespace

std::vector<ToolkitLibrary> find_toolkit_libraries(const Installation& installation, const Package& package,
                                                   int cuda_major, const std::string& linked) {
  const Paths own = find_own_copies(installation, package);
  Paths picks = linked.empty() ? Paths() : ask_loader(linked);
  const bool is_guess = picks.empty();
  if (is_guess) picks = search_by_name(package, cuda_major, own);
  std::vector<ToolkitLibrary> libraries;
  for (const auto& [name, picked] : picks) {
    const auto copy = own.contains(name) ? own.at(name) : std::nullopt;
    // PyTorch may have it linked in, where the loader does not list it.
    if (is_guess && !linked.empty() && !copy) continue;
    if (!picked && !copy && has_package_for(installation, name)) continue;
    // Frameworks load their own copy by its path if the loader finds none.
    libraries.push_back({name, copy, picked ? picked : copy});
  }
  return libraries;
}

}  // namespace gpuden::host
