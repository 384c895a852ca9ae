#include "site/notebook.hpp"

#include <cctype>

#include "host/python_packages.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/json.hpp"
#include "sys/text.hpp"

namespace gpuden::site {
namespace {

constexpr std::string_view kRelay =
#include <relay.py.inc>
    ;

std::string find_kernels_folder(const sys::Environment& environment) {
  if (const auto own = sys::lookup_filled(environment, "JUPYTER_DATA_DIR")) return *own + "/kernels";
  if (const auto data = sys::lookup_filled(environment, "XDG_DATA_HOME")) return *data + "/jupyter/kernels";
  if (const auto home = sys::lookup_filled(environment, "HOME"))
    return *home + "/.local/share/jupyter/kernels";
  throw sys::Error("HOME is not set, so there is no place for a kernel");
}

// Jupyter allows few characters, and ignores their case.
std::string to_folder_name(std::string_view name) {
  std::string folder = sys::lower(name);
  for (char& letter : folder) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '_') letter = '-';
  }
  if (folder.find_first_not_of('-') == std::string::npos)
    throw sys::usage_error("the name needs a Latin letter or a digit");
  return folder;
}

// A project's .venv goes by the project's name.
std::string name_environment(std::string_view prefix) {
  const std::string_view name = sys::base_name(prefix);
  if (name == "usr" || name == "local") return "system";
  const bool is_generic = sys::is_one_of(name, ".venv venv .env env");
  return std::string(is_generic ? sys::base_name(prefix.substr(0, prefix.rfind('/'))) : name);
}

}  // namespace

InstalledKernel install_kernel(const KernelRequest& request, const sys::Environment& environment) {
  const host::Installation python = host::read_installation(request.interpreter);
  if (python.find("ipykernel") == nullptr) {
    throw sys::Error(
        format("{} has no ipykernel", python.executable),
        format("run `{} -m pip install ipykernel`, or choose another with --python", python.executable));
  }
  const std::string place = name_environment(python.prefix);
  InstalledKernel kernel{.title = request.name.value_or(format("Python on a GPU ({})", place)),
                         .name = to_folder_name(request.name.value_or("gpuden-" + place))};
  kernel.folder = sys::absolute_path(format("{}/{}", find_kernels_folder(environment), kernel.name));
  const std::string spec = kernel.folder + "/kernel.json";
  const std::string relay = kernel.folder + "/relay.py";
  if (sys::exists(spec) && !sys::exists(relay))
    throw sys::Error(format("{} is a kernel that gpuden has not made", kernel.folder),
                     "choose another --name");

  // Not in argv, where Jupyter would replace words in braces.
  Strings prefix{sys::absolute_path("/proc/self/exe"), "run"};
  sys::append(prefix, request.run_options);
  sys::make_folder(kernel.folder, 0755);
  sys::write_file(relay, kRelay);
  sys::write_file(spec,
                  to_text({{"argv", {python.executable, "{resource_dir}/relay.py", "{connection_file}"}},
                           {"display_name", kernel.title},
                           {"language", "python"},
                           // For a signal, VS Code signals every descendant, and so the job that waits.
                           {"interrupt_mode", "message"},
                           {"metadata", {{"debugger", true}, {"gpuden", prefix}}}}));
  return kernel;
}

}  // namespace gpuden::site
