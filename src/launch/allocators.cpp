#include "launch/allocators.hpp"

#include "host/python_packages.hpp"
#include "launch/python_imports.hpp"
#include "launch/sources.hpp"
#include "sys/error.hpp"

namespace gpuden::launch {
namespace {

// Any other program, `source` and `cd` among them, may lead to another environment.
std::optional<std::string> find_only_python(const Sources& sources) {
  const auto sets_path = [](const std::string& word) {
    return sys::is_one_of(word, "PATH PYTHONPATH PYTHONHOME");
  };
  if (std::ranges::any_of(sources.shell_words, sets_path)) return std::nullopt;
  std::optional<std::string> python;
  for (const Call& call : sources.calls) {
    const std::string_view name = sys::base_name(call.program);
    if (sys::is_one_of(name, "sh bash set export echo exec mkdir")) continue;
    if (!name.starts_with("python") || python.value_or(call.program) != call.program) return std::nullopt;
    python = call.program;
  }
  return python;
}

// Before 2.10, PyTorch fails on a key that it does not know. So may a build from before that release.
bool has_torch_with_fraction(const std::string& python) {
  try {
    const host::Installation installation = host::read_installation(python);
    const host::Package* torch = installation.find("torch");
    const auto parts = sys::split(torch != nullptr ? std::string_view(torch->version) : "", '.');
    if (parts.size() < 3) return false;
    const std::pair version(sys::to_number<int>(parts[0]).value_or(0),
                            sys::to_number<int>(parts[1]).value_or(0));
    const bool is_release = !mentions(torch->version, "a0 dev");
    return version >= std::pair(2, is_release ? 10 : 11);
  } catch (const sys::Error&) {
    return false;
  }
}

}  // namespace

void note_allocators(plan::Workload& workload, const Strings& command, const sys::Environment& caller) {
  const Sources sources = gather_sources(command, caller);
  const auto may_set = [&](std::string_view variable) {
    const auto names_it = [&](const std::string& word) { return mentions(word, variable); };
    return std::ranges::any_of(sources.shell_words, names_it) ||
           may_mention_with_imports(sources.python_files, variable, caller);
  };
  workload.may_set_jax_fraction = may_set("XLA_CLIENT_MEM_FRACTION");
  const auto python = find_only_python(sources);
  workload.has_torch_with_fraction = python && !may_set("_ALLOC_CONF") && has_torch_with_fraction(*python);
}

}  // namespace gpuden::launch
