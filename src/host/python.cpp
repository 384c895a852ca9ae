#include "host/python.hpp"

#include <fcntl.h>

#include <algorithm>

#include "host/python_libraries.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

constexpr auto kNone = std::string_view::npos;

std::string_view digits_at(std::string_view text, std::string_view allowed = "0123456789") {
  return text.substr(0, text.find_first_not_of(allowed));
}

int major_of(std::string_view version) { return sys::to_number<int>(digits_at(version)).value_or(0); }

// "12.4" of the line "cuda: Optional[str] = '12.4'". Empty for None.
std::string assigned_text(std::string_view source, std::string_view name) {
  for (const auto line : sys::lines_in(source)) {
    const auto quote = line.find_first_of("'\"");
    if (line.substr(0, line.find_first_of(" :=")) == name && quote != kNone)
      return std::string(line.substr(quote + 1, line.find(line[quote], quote + 1) - quote - 1));
  }
  return "";
}

// What torch.cuda.get_arch_list() returns stands in its library as one text, such as "sm_80 sm_90
// compute_90".
Strings read_architectures(const std::string& library, std::string_view start) {
  constexpr std::size_t kLargest = 256 << 20;
  const sys::Fd file = sys::open_file(library, O_RDONLY | O_NONBLOCK);
  const std::string bytes = file ? sys::read_all(file.get(), kLargest).value_or("") : "";
  const std::string mark = '\0' + std::string(start);
  std::vector<std::string_view> longest;
  for (auto at = bytes.find(mark); at != kNone; at = bytes.find(mark, at + 1)) {
    const auto words = sys::words(&bytes[at + 1]);
    const bool is_list = std::ranges::all_of(words, [&](std::string_view word) {
      return word.starts_with(start) || word.starts_with("compute_");
    });
    if (is_list && words.size() > std::max<std::size_t>(1, longest.size())) longest = words;
  }
  return {longest.begin(), longest.end()};
}

// "+cu118", "+rocm6.2" and "+cpu" end the versions of the wheels from PyTorch's own index.
void read_torchs_tag(Framework& torch) {
  const auto plus = torch.version.find('+');
  const std::string tag = plus == kNone ? "" : torch.version.substr(plus + 1);
  const auto digits = digits_at(std::string_view(tag).substr(std::min<std::size_t>(2, tag.size())));
  if (tag.starts_with("cpu")) torch.platform = Platform::cpu;
  if (tag.starts_with("xpu")) torch.platform = Platform::xpu;
  if (tag.starts_with("rocm"))
    std::tie(torch.platform, torch.toolkit) = std::pair(Platform::rocm, tag.substr(4));
  if (tag.starts_with("cu") && digits.size() > 1) {
    torch.platform = Platform::cuda;
    torch.toolkit = format("{}.{}", digits.substr(0, digits.size() - 1), digits.back());
  }
}

// "12" of the requirement nvidia-cublas-cu12.
std::string required_cuda(const Package& package) {
  const auto rest =
      package.requirement("nvidia-cudnn-cu").value_or(package.requirement("nvidia-cublas-cu").value_or(""));
  return std::string(digits_at(rest));
}

Framework read_torch(const Installation& installation, const Package& package) {
  Framework torch{Framework::Kind::torch, package.name, package.version};
  const auto source = sys::read_file(package.file("torch/version.py"));
  if (source) torch.platform = Platform::cpu;
  for (const auto& [name, platform] :
       {std::pair{"xpu", Platform::xpu}, {"cuda", Platform::cuda}, {"hip", Platform::rocm}}) {
    const std::string version = assigned_text(source.value_or(""), name);
    if (!version.empty())
      std::tie(torch.platform, torch.toolkit) = std::pair(platform, digits_at(version, "0123456789."));
  }
  if (!torch.platform) read_torchs_tag(torch);
  if (const std::string cuda = required_cuda(package); !torch.platform && !cuda.empty())
    std::tie(torch.platform, torch.toolkit) = std::pair(Platform::cuda, cuda);

  const std::string bindings = package.file("torch/lib/libtorch_python.so");
  if (torch.platform == Platform::rocm) torch.architectures = read_architectures(bindings, "gfx");
  if (torch.platform != Platform::cuda) return torch;
  torch.architectures = read_architectures(bindings, "sm_");
  torch.libraries = find_toolkit_libraries(installation, package, major_of(torch.toolkit),
                                           package.file("torch/lib/libtorch_cuda.so"));
  return torch;
}

Framework read_jax(const Installation& installation, const Package& jaxlib) {
  Framework jax{Framework::Kind::jax, jaxlib.name, jaxlib.version, Platform::cpu};
  if (const Package* rocm = installation.find_like("jax-rocm", "-plugin")) {
    jax.platform = Platform::rocm;
    jax.toolkit = digits_at(std::string_view(rocm->name).substr(8)).substr(0, 1);
  }
  const Package* plugin = installation.find_like("jax-cuda", "-plugin");
  // Before the plug-ins, jaxlib itself was built for CUDA: 0.4.20+cuda12.cudnn89.
  const std::string_view name = plugin != nullptr ? plugin->name : jaxlib.version;
  if (name.find("cuda") == kNone) return jax;
  jax.platform = Platform::cuda;
  jax.toolkit = digits_at(name.substr(name.find("cuda") + 4)).substr(0, 2);
  const auto release_of = [](const Package& each) { return digits_at(each.version, "0123456789."); };
  if (plugin != nullptr && release_of(*plugin) != release_of(jaxlib))
    jax.unused_plugin = format("{} {}", plugin->name, plugin->version);
  jax.libraries =
      find_toolkit_libraries(installation, plugin != nullptr ? *plugin : jaxlib, major_of(jax.toolkit), "");
  // Later plug-ins load their own copies by path before anything else can.
  const std::string start_up = format("jax_plugins/xla_cuda{}/__init__.py", jax.toolkit);
  const bool prefers_own =
      sys::read_file(jaxlib.file(start_up)).value_or("").find("_load_nvidia_libraries") != kNone;
  for (ToolkitLibrary& library : jax.libraries) {
    if (prefers_own && library.own) library.picked = library.own;
  }
  return jax;
}

// build_info.py has pairs such as ('cuda_version', '12.5.1') and ('cuda_compute_capabilities', ['sm_60',
// 'compute_90']).
std::string_view build_fact(std::string_view source, std::string_view key) {
  const std::string start = format("('{}', ", key);
  const auto at = source.find(start);
  if (at == kNone) return "";
  source.remove_prefix(at + start.size());
  return source.substr(0, source.find(')'));
}

Framework read_tensorflow(const Installation& installation, const Package& package) {
  Framework tensorflow{Framework::Kind::tensorflow, package.name, package.version};
  const std::string source =
      sys::read_file(package.file("tensorflow/python/platform/build_info.py")).value_or("");
  const bool is_named_for_cpu = package.name.starts_with("tensorflow-cpu");
  if (build_fact(source, "is_rocm_build") == "True" || package.name == "tensorflow-rocm") {
    tensorflow.platform = Platform::rocm;
  } else if (build_fact(source, "is_cuda_build") == "False" || is_named_for_cpu) {
    tensorflow.platform = Platform::cpu;
  } else if (build_fact(source, "is_cuda_build") == "True" || !required_cuda(package).empty()) {
    tensorflow.platform = Platform::cuda;
  }
  if (tensorflow.platform != Platform::cuda) return tensorflow;

  tensorflow.toolkit = sys::replace_all(build_fact(source, "cuda_version"), "'", "");
  if (major_of(tensorflow.toolkit) == 0) tensorflow.toolkit = required_cuda(package);
  for (const auto part : sys::split(build_fact(source, "cuda_compute_capabilities"), '\'')) {
    if (part.starts_with("sm_") || part.starts_with("compute_")) tensorflow.architectures.emplace_back(part);
  }
  if (const int major = major_of(tensorflow.toolkit); major > 10)
    tensorflow.libraries = find_toolkit_libraries(installation, package, major, "");
  return tensorflow;
}

}  // namespace

Python read_python(const std::string& interpreter) {
  const Installation installation = read_installation(interpreter);
  Python python{installation.executable, installation.version};
  const auto add = [&](const Package* package, auto read) {
    if (package == nullptr) return false;
    Framework& framework = python.frameworks.emplace_back(read(installation, *package));
    const std::string folder = package->metadata.substr(0, package->metadata.rfind('/'));
    framework.is_from_conda = sys::read_file(folder + "/INSTALLER").value_or("").starts_with("conda");
    return true;
  };
  add(installation.find("torch"), read_torch);
  add(installation.find("jaxlib"), read_jax);
  for (const auto name : sys::words("tensorflow tensorflow-gpu tensorflow-rocm tensorflow-cpu tf-nightly")) {
    if (add(installation.find(name), read_tensorflow)) break;
  }
  return python;
}

}  // namespace gpuden::host
