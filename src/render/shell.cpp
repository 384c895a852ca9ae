#include "render/shell.hpp"

#include "plan/masks.hpp"
#include "render/answers.hpp"
#include "render/json.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

// Each ends in a semicolon, because an unquoted `eval $(...)` joins the lines.
std::string render_export(const std::string& name, const std::string& value, Shell shell) {
  using sys::replace_all;
  if (shell == Shell::sh) return format("export {}='{}';\n", name, replace_all(value, "'", R"('\'')"));
  if (shell == Shell::fish)
    return format("set -gx {} '{}';\n", name, replace_all(replace_all(value, R"(\)", R"(\\)"), "'", R"(\')"));
  if (sys::contains(value, '\n'))
    throw sys::Error(format("{} would hold a line break, which this shell cannot be given", name));
  if (shell == Shell::slurm) return format("export {}={}\n", name, value);
  return format("setenv {} '{}';\n", name, replace_all(replace_all(value, "'", R"('\'')"), "!", R"('\!')"));
}

std::string render_unset(const std::string& name, Shell shell) {
  if (shell == Shell::fish) return format("set -e {};\n", name);
  if (shell == Shell::csh) return format("unsetenv {};\n", name);
  return format("unset {}{}\n", name, shell == Shell::sh ? ";" : "");
}

}  // namespace

Shell parse_shell(const std::string& name) {
  const auto program = sys::base_name(name);
  if (sys::is_one_of(program, "sh bash dash zsh ksh")) return Shell::sh;
  if (program == "csh" || program == "tcsh") return Shell::csh;
  if (program == "fish") return Shell::fish;
  if (program == "slurm") return Shell::slurm;
  throw sys::Error(format("'{}' is not sh, csh, fish or slurm", name));
}

std::string render_exports(const run::Exports& exports, Shell shell) {
  std::string text;
  for (const auto& name : exports.unset) text += render_unset(name, shell);
  for (const auto& [name, value] : exports.variables) text += render_export(name, value, shell);
  return text;
}

std::string render_slurm_notice(std::string_view notice) {
  return format("print gpuden: {}\n", sys::printable(notice));
}

std::string render_refusal(Shell shell, std::string_view reason) {
  const std::string ending = shell == Shell::slurm ? render_slurm_notice(reason) : "false;\n";
  return render_exports({plan::hide_every_gpu()}, shell) + ending;
}

std::string exports_json(const run::Exports& exports) {
  return to_text({{"schema", kSchema},
                  {"environment", exports.variables},
                  {"unset", exports.unset},
                  {"error", nullptr}});
}

std::string refusal_json(const std::exception& error) {
  Json refusal = describe_as_json(error);
  refusal.update(
      {{"error", error.what()}, {"environment", plan::hide_every_gpu()}, {"unset", Json::array()}});
  return to_text(refusal);
}

}  // namespace gpuden::render
