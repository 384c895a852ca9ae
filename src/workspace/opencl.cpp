#include "workspace/opencl.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "sys/child.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/text.hpp"

namespace gpuden::workspace {
namespace {

constexpr std::string_view kLoader = "libOpenCL.so.1";

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool is_library_of_our_class(const std::string& path) {
  const sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  std::array<char, EI_NIDENT> start{};
  return file && read(file.get(), start.data(), start.size()) == EI_NIDENT &&
         std::string_view(start.data(), SELFMAG) == ELFMAG &&
         start[EI_CLASS] == (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32);
}

// The .icd files and libraries below a folder, the shallowest first.
class Tree {
 public:
  explicit Tree(const std::string& root) {
    constexpr std::size_t kMostFolders = 20000;
    const auto barren =
        sys::words("include man doc pkgs envs conda-meta site-packages locale terminfo proc sys");
    std::deque<std::string> pending{root};
    for (std::size_t visited = 0; !pending.empty() && visited < kMostFolders;
         ++visited, pending.pop_front()) {
      auto entries = sys::read_directory(AT_FDCWD, pending.front());
      std::ranges::sort(entries, [](const auto& left, const auto& right) { return left.name < right.name; });
      for (const auto& [name, type] : entries) {
        const std::string path = format("{}/{}", pending.front(), name);
        if (type == DT_DIR && !name.starts_with('.') && !sys::contains(barren, name)) pending.push_back(path);
        if (type != DT_DIR && name.ends_with(".icd")) icd_files.push_back(path);
        if (type != DT_DIR && sys::has_part(name, ".so")) libraries_.push_back(path);
      }
    }
  }

  // With `any_version`, "libx.so" also finds "libx.so.2".
  [[nodiscard]] std::optional<std::string> library(std::string_view name, bool any_version = false) const {
    for (const auto& path : libraries_) {
      const auto own = sys::base_name(path);
      if ((any_version ? own.starts_with(name) : own == name) && is_library_of_our_class(path)) return path;
    }
    return std::nullopt;
  }

  Strings icd_files;

 private:
  Strings libraries_;
};

std::string read_icd(const std::string& path) {
  const std::string text = sys::read_user_file(path).value_or("");
  const auto line = sys::trim(text);
  return std::string(sys::trim(line.substr(0, line.find_first_of("\r\n"))));
}

// An SDK's .icd file names the place where an installer would have put the library, or no place at all.
std::string locate(const std::string& name, const std::string& root, const Tree& tree) {
  if (name.starts_with(root + "/") && sys::exists(name)) return name;
  return tree.library(sys::base_name(name)).value_or(name);
}

// Loads a library, after those in the tree that it misses. Their folders are added to `report`.
void* load(const std::string& path, const Tree& tree, std::string& report, int depth = 0) {
  for (std::string previous;;) {
    if (void* handle = dlopen(path.c_str(), RTLD_LAZY)) return handle;
    const std::string problem = dlerror();
    const auto missing = tree.library(problem.substr(0, problem.find(": cannot open shared object")));
    if (!missing || std::exchange(previous, problem) == problem || depth > 16) throw sys::Error(problem);
    load(*missing, tree, report, depth + 1);
    report += folder_of(*missing) + "\n";
  }
}

// Why the runtime cannot be used, if it cannot.
std::optional<std::string> admit(const std::string& runtime, const Tree& tree, OpenclSetup& setup) {
  if (runtime.empty()) return "an .icd file is empty";
  if (sys::base_name(runtime).starts_with("libOpenCL.so")) return runtime + " is a loader, not a runtime";
  const auto attempt = [&]() -> std::string {
    try {
      std::string report = "loads\n";
      const bool is_runtime = dlsym(load(runtime, tree, report), "clGetExtensionFunctionAddress") != nullptr;
      return is_runtime ? report : runtime + " is no OpenCL runtime";
    } catch (const sys::Error& error) {
      return error.what();
    }
  };
  const std::string report =
      sys::ask_child(attempt, 1min).value_or("loading " + runtime + " crashed or hung");
  const auto lines = sys::lines_in(sys::trim(report));
  if (lines.empty() || lines[0] != "loads") return report;
  for (const auto folder : std::span(lines).subspan(1)) {
    if (!sys::contains(setup.library_folders, folder)) setup.library_folders.emplace_back(folder);
  }
  if (!sys::contains(setup.runtimes, runtime)) setup.runtimes.push_back(runtime);
  return std::nullopt;
}

Strings list_runtimes(const std::string& place, bool is_folder, const std::string& root, const Tree& tree) {
  if (!is_folder) return {place.ends_with(".icd") ? locate(read_icd(place), root, tree) : place};
  Strings runtimes;
  for (const auto& file : tree.icd_files) {
    if (file.starts_with(place + "/") && !file.ends_with("32.icd"))
      runtimes.push_back(locate(read_icd(file), root, tree));
  }
  if (!runtimes.empty()) return runtimes;
  for (const auto name :
       sys::words("libpocl.so libintelocl.so libigdrcl.so libamdocl64.so libnvidia-opencl.so "
                  "libRusticlOpenCL.so libMesaOpenCL.so")) {
    if (const auto path = tree.library(name, true)) runtimes.push_back(*path);
  }
  return runtimes;
}

}  // namespace

bool OpenclSetup::needs_pinning() const {
  return std::ranges::any_of(
      runtimes, [](const auto& path) { return sys::base_name(path).starts_with("libintelocl"); });
}

OpenclSetup find_opencl(const std::string& place) {
  const char* help =
      "give an unpacked SDK, a conda environment, a folder of .icd files or a runtime's library;\n"
      "`gpuden explain opencl-no-platform` says how to get one without root";
  struct stat status {};
  if (stat(place.c_str(), &status) != 0)
    throw sys::Error(format("--opencl: cannot read {}: {}", place, std::strerror(errno)), help);
  const bool is_folder = S_ISDIR(status.st_mode);
  // A library's own name must stay, even if it is a link.
  const std::string folder =
      sys::absolute_path(is_folder ? place : place.substr(0, place.rfind('/') + 1) + ".");
  const std::string path = is_folder ? folder : format("{}/{}", folder, sys::base_name(place));
  // The libraries of a vendors folder lie beside its etc. Those of the system's are for the system to find.
  const std::string prefix = folder.substr(0, folder.rfind("/etc/OpenCL"));
  const std::string root = prefix.empty() ? folder : prefix;
  const Tree tree(root);

  OpenclSetup setup;
  Strings problems;
  for (const auto& runtime : list_runtimes(path, is_folder, root, tree)) {
    if (auto problem = admit(runtime, tree, setup)) problems.push_back(std::move(*problem));
  }
  if (setup.runtimes.empty()) {
    throw sys::Error(format("--opencl: {} has no OpenCL runtime{}", place,
                            problems.empty() ? "" : " that loads: " + problems[0]),
                     help);
  }
  for (const auto& problem : problems) setup.notices.push_back("an OpenCL runtime is left out: " + problem);
  if (sys::Library::installed(kLoader.data())) return setup;
  setup.loader = tree.library(kLoader);
  if (!setup.loader)
    setup.notices.push_back(
        format("neither this host nor {} has {}, so the program must bring its own", place, kLoader));
  return setup;
}

void add_installed_runtimes(OpenclSetup& setup, const sys::Environment& caller) {
  const std::string folder =
      sys::lookup_filled(caller, "OCL_ICD_VENDORS")
          .value_or(sys::lookup_filled(caller, "OPENCL_VENDOR_PATH").value_or("/etc/OpenCL/vendors"));
  for (const auto& name : sys::list_directory(folder)) {
    const std::string text =
        name.ends_with(".icd") ? sys::read_value(format("{}/{}", folder, name)).value_or("") : "";
    const std::string runtime(sys::trim(text));
    const auto stem = [](std::string_view path) {
      return sys::base_name(path).substr(0, sys::base_name(path).find(".so"));
    };
    const auto is_alike = [&](const std::string& own) { return stem(own) == stem(runtime); };
    if (!runtime.empty() && std::ranges::none_of(setup.runtimes, is_alike)) setup.runtimes.push_back(runtime);
  }
}

sys::Environment opencl_variables(const OpenclSetup& setup, const std::string& folder,
                                  const sys::Environment& caller) {
  // NVIDIA's loader needs the slash, and AMD's old one reads only the second variable.
  sys::Environment variables{{"OCL_ICD_VENDORS", folder + "/"}, {"OPENCL_VENDOR_PATH", folder + "/"}};
  if (caller.contains("OCL_ICD_FILENAMES")) variables["OCL_ICD_FILENAMES"].clear();
  Strings search = setup.library_folders;
  if (setup.loader) search.insert(search.begin(), folder);
  if (search.empty()) return variables;
  if (const auto callers = sys::lookup_filled(caller, "LD_LIBRARY_PATH"))
    search.insert(search.begin(), *callers);
  variables["LD_LIBRARY_PATH"] = sys::join(search, ":");
  return variables;
}

void write_opencl_folder(const OpenclSetup& setup, const std::string& folder) {
  sys::make_folder(folder, S_IRWXU);
  for (int number = 0; const auto& runtime : setup.runtimes)
    sys::write_file(format("{}/{:02}.icd", folder, number++), runtime + "\n");
  // A link, since the loader's own folder may hold other versions of the program's libraries.
  if (setup.loader)
    sys::checked(symlink(setup.loader->c_str(), format("{}/{}", folder, kLoader).c_str()),
                 "link the OpenCL loader");
}

}  // namespace gpuden::workspace
