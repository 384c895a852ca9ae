#include "host/python_packages.hpp"

#include <algorithm>

#include "host/program_probe.hpp"
#include "sys/child.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

// The mark sets our lines apart from whatever a site's start-up code prints.
constexpr std::string_view kMark = "gpuden: ";
constexpr std::string_view kQuestion =
    "import sys; print(''.join('\\ngpuden: ' + each for each in [sys.executable, sys.version.split()[0], "
    "sys.prefix] + sys.path))";

// Nothing if there is no such program.
std::optional<Strings> ask(const std::string& program) {
  const auto answer =
      sys::ask_child([&] { return probe_program(format("{}\n-c\n{}", program, kQuestion)); }, 30s);
  if (!answer) throw sys::Error(format("{} does not answer", program));
  if (answer->empty()) return std::nullopt;
  Strings lines;
  for (const auto line : sys::lines_in(*answer)) {
    if (line.starts_with(kMark)) lines.emplace_back(line.substr(kMark.size()));
  }
  if (lines.size() < 3) {
    throw sys::usage_error(
        format("{} is not a Python that starts", program),
        sys::printable(sys::trim(std::string_view(*answer).substr(answer->find('\n'), 300))));
  }
  return lines;
}

Strings candidates_for(const std::string& interpreter) {
  if (interpreter.empty()) return {"python", "python3"};
  return {interpreter, interpreter + "/bin/python"};
}

void add_packages(const std::string& site, std::vector<Package>& packages) {
  Strings entries = sys::list_directory(site);
  std::ranges::sort(entries);
  for (const std::string& entry : entries) {
    const bool is_egg = entry.ends_with(".egg-info");
    if (!is_egg && !entry.ends_with(".dist-info")) continue;
    const auto parts = sys::split(std::string_view(entry).substr(0, entry.rfind('.')), '-');
    // pip renames a package to "~orch" while it removes it, and an interruption leaves that.
    if (parts.size() < 2 || entry.starts_with('~')) continue;
    packages.push_back({.name = sys::replace_all(sys::lower(parts[0]), "_", "-"),
                        .version = std::string(parts[1]),
                        .site = site,
                        .metadata = format("{}/{}/{}", site, entry, is_egg ? "PKG-INFO" : "METADATA")});
  }
}

}  // namespace

std::string Package::file(std::string_view path) const { return format("{}/{}", site, path); }

std::optional<std::string> Package::requirement(std::string_view start) const {
  const std::string text = sys::read_file(metadata).value_or("");
  const std::string heading = format("Requires-Dist: {}", start);
  for (const auto line : sys::lines_in(text)) {
    if (line.starts_with(heading)) return std::string(line.substr(heading.size()));
  }
  return std::nullopt;
}

const Package* Installation::find(std::string_view name) const {
  const auto found = std::ranges::find(packages, name, &Package::name);
  return found == packages.end() ? nullptr : &*found;
}

const Package* Installation::find_like(std::string_view start, std::string_view end) const {
  const auto found = std::ranges::find_if(packages, [&](const Package& each) {
    return each.name.starts_with(start) && each.name.ends_with(end);
  });
  return found == packages.end() ? nullptr : &*found;
}

Installation read_installation(const std::string& interpreter) {
  for (const std::string& program : candidates_for(interpreter)) {
    const auto lines = ask(program);
    if (!lines) continue;
    Installation installation{.executable = lines->at(0), .version = lines->at(1), .prefix = lines->at(2)};
    for (auto site = lines->begin() + 3; site != lines->end(); ++site) {
      if (!site->empty()) add_packages(*site, installation.packages);
    }
    return installation;
  }
  throw sys::usage_error(
      interpreter.empty() ? "PATH has no python or python3" : format("cannot run {}", interpreter),
      "name an interpreter or an environment, as in --python .venv/bin/python");
}

}  // namespace gpuden::host
