#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "run/leasing.hpp"
#include "site/notebook.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct KernelOptions {
  RunOptions run;
  site::KernelRequest kernel;
};

int install(KernelOptions options, const Strings& operands) {
  if (operands != Strings{"install"}) throw sys::usage_error("write `gpuden kernel install`");
  // A kernel starts in its notebook's folder.
  for (std::string& option : options.kernel.run_options) {
    const std::string name = option.substr(0, option.find('='));
    const std::string value = option.substr(name.size() + 1);
    const bool is_path = name == "tmp-dir" || name == "opencl";
    const bool is_flag = value.empty() && name != "note";
    option = is_flag ? "--" + name
                     : format("--{}={}", name, is_path ? sys::absolute_path(parse_path(value)) : value);
  }
  const site::InstalledKernel kernel = site::install_kernel(options.kernel, sys::current_environment());
  print(kernel.folder + "\n");
  say(format("choose \"{}\" in Jupyter or VS Code; `jupyter kernelspec remove {}` removes it", kernel.title,
             kernel.name));
  return 0;
}

// Has each option note its use, as NAME=VALUE.
void record_use(std::vector<Option>& options, Strings& used) {
  for (Option& option : options) {
    option.apply = [&used, name = option.name, apply = option.apply](const std::string& value) {
      apply(value);
      used.push_back(format("{}={}", name, value));
    };
  }
}

}  // namespace

Command kernel_command() {
  const auto options = std::make_shared<KernelOptions>();
  std::vector<Option> own = declare_run_options(options->run);
  std::erase_if(own, [](const Option& option) {
    return sys::is_one_of(option.name, "per-rank wait-all dry-run json host quiet");
  });
  record_use(own, options->kernel.run_options);
  own.push_back({0, "python", "PYTHON", "The interpreter or environment (default: on PATH)",
                 [options](const std::string& text) { options->kernel.interpreter = parse_path(text); }});
  own.push_back({0, "name", "NAME", "What the kernel is called in the menu",
                 [options](const std::string& text) { options->kernel.name = text; }});
  return {.name = "kernel",
          .summary = "Add a Jupyter kernel that runs on its own GPUs",
          .operands = "install",
          .details = "While the kernel waits for its GPUs, a cell that you run says why.",
          .options = std::move(own),
          .run = [options](const auto& operands) { return install(*options, operands); }};
}

}  // namespace gpuden::cli
