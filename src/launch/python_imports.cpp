#include "launch/python_imports.hpp"

#include <set>

#include "launch/sources.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

std::string folder_of(const std::string& path) {
  return sys::contains(path, '/') ? path.substr(0, path.rfind('/')) : ".";
}

// "from a import b, c" may mean a, a.b and a.c.
Strings list_imports(std::string_view text) {
  Strings modules;
  for (const auto raw : sys::lines_in(text)) {
    if (!mentions(raw, "import")) continue;
    std::string line(raw);
    std::ranges::replace_if(
        line, [](char letter) { return sys::contains(std::string_view(",();"), letter); }, ' ');
    const auto words = sys::words(line);
    const bool is_from = words.size() > 2 && words[0] == "from";
    if (!is_from && words[0] != "import") continue;

    const std::string package = is_from ? format("{}{}", words[1], words[1].ends_with('.') ? "" : ".") : "";
    if (is_from) modules.emplace_back(words[1]);
    for (std::size_t i = is_from ? 3 : 1; i < words.size(); ++i)
      modules.push_back(package + std::string(words[i]));
  }
  return modules;
}

// Importing a.b also runs a's __init__.py.
void add_files_of(std::string_view module, std::string place, Strings& files) {
  for (const auto part : sys::split(module, '.')) {
    place += format("/{}", part);
    if (sys::exists(place + ".py")) files.push_back(place + ".py");
    if (!sys::exists(place)) return;
    if (sys::exists(place + "/__init__.py")) files.push_back(place + "/__init__.py");
  }
}

// Where Python looks before its installed packages, and src/, where a project keeps what it installs.
std::set<std::string> list_roots(const Strings& scripts, const sys::Environment& caller) {
  std::set<std::string> roots{".", "./src"};
  for (const auto& script : scripts) roots.insert(folder_of(script));
  const std::string search = sys::lookup(caller, "PYTHONPATH").value_or("");
  for (const auto folder : sys::split(search, ':')) roots.emplace(folder);
  return roots;
}

}  // namespace

bool may_mention_with_imports(const Strings& scripts, std::string_view signs,
                              const sys::Environment& caller) {
  constexpr std::size_t kMostFiles = 500;
  const std::set<std::string> roots = list_roots(scripts, caller);

  std::set<std::string> read;
  std::set<std::string> searched;
  for (Strings pending = scripts; !pending.empty();) {
    const std::string file = std::move(pending.back());
    pending.pop_back();
    if (!read.insert(file).second) continue;
    const std::string text = sys::read_small_file(file);
    if (mentions(text, signs) || read.size() > kMostFiles) return true;

    for (const std::string& module : list_imports(text)) {
      const std::size_t dots = std::min(module.find_first_not_of('.'), module.size());
      if (dots > 0) {
        std::string package = file;
        for (std::size_t level = 0; level < dots; ++level) package = folder_of(package);
        add_files_of(module.substr(dots), package, pending);
      } else if (searched.insert(module).second) {
        for (const auto& root : roots) add_files_of(module, root, pending);
      }
    }
  }
  return false;
}

}  // namespace gpuden::launch
