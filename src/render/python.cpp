#include "render/python.hpp"

#include "render/findings.hpp"
#include "render/json.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

std::string describe_build(const host::Framework& framework) {
  if (!framework.platform) return "whose files do not say what it is built for";
  return format("built for {}{}{}", diagnose::name_of(*framework.platform),
                framework.toolkit.empty() ? "" : " ", framework.toolkit);
}

std::string_view verdict_on(const host::Framework& framework, const diagnose::Scene& scene,
                            const std::vector<diagnose::Finding>& findings) {
  const std::string title = diagnose::title_of(framework);
  const auto is_about_it = [&](const diagnose::Finding& each) {
    return each.sighting.summary.starts_with(title);
  };
  if (std::ranges::any_of(findings, is_about_it)) return "see below";
  if (!scene.host.has_discrete_gpu()) return "this host has no GPU to check it against";
  if (!framework.platform) return "not checked";
  const bool knows_gpus =
      std::ranges::all_of(scene.host.gpus, [](const host::Gpu& gpu) { return gpu.capability.has_value(); });
  if (framework.platform == host::Platform::cuda && !knows_gpus)
    return "it suits this driver; the GPUs' generation is unknown";
  return "it suits this driver and these GPUs";
}

Json framework_json(const host::Framework& framework) {
  Json libraries = Json::array();
  for (const host::ToolkitLibrary& library : framework.libraries)
    libraries.push_back(
        {{"name", library.name}, {"path", or_null(library.picked)}, {"own", or_null(library.own)}});
  return {
      {"package", framework.package},
      {"version", framework.version},
      {"platform", framework.platform ? Json(sys::lower(diagnose::name_of(*framework.platform))) : Json()},
      {"toolkit", framework.toolkit.empty() ? Json() : Json(framework.toolkit)},
      {"architectures", framework.architectures},
      {"libraries", libraries}};
}

}  // namespace

std::string python_text(const host::Python& python, const diagnose::Scene& scene,
                        const std::vector<diagnose::Finding>& findings) {
  std::string text = sys::printable(format("Python {} at {}", python.version, python.executable)) + "\n";
  if (python.frameworks.empty())
    text += "  It has no PyTorch, JAX or TensorFlow. Is it the one that your job runs?\n";
  for (const host::Framework& framework : python.frameworks) {
    text += wrap("  ", format("{}, {}: {}.", diagnose::title_of(framework), describe_build(framework),
                              verdict_on(framework, scene, findings)));
    if (!framework.architectures.empty())
      text += wrap("    code for ", sys::join(framework.architectures, " "));
    for (const host::ToolkitLibrary& library : framework.libraries) {
      const std::string place = library.picked == library.own ? "its own" : library.picked.value_or("");
      text +=
          sys::printable(format("    {:<19} {}", library.name, library.picked ? place : "not found")) + "\n";
    }
  }
  return text + "\n";
}

std::string python_json(const host::Python& python, const std::vector<diagnose::Finding>& findings) {
  Json frameworks = Json::array();
  for (const host::Framework& framework : python.frameworks) frameworks.push_back(framework_json(framework));
  return to_text(
      {{"schema", kSchema},
       {"findings", findings_list(findings)},
       {"python",
        {{"executable", python.executable}, {"version", python.version}, {"frameworks", frameworks}}}});
}

}  // namespace gpuden::render
