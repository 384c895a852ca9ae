#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuden::host {

struct Package {
  std::string name;  // in lower case, with "-" for "_"
  std::string version;
  std::string site;  // the folder that holds it
  std::string metadata;

  [[nodiscard]] std::string file(std::string_view path) const;
  // What follows `start` in the first of its requirements that starts so.
  [[nodiscard]] std::optional<std::string> requirement(std::string_view start) const;
};

// What is installed for an interpreter.
struct Installation {
  std::string executable;
  std::string version;
  std::string prefix;
  std::vector<Package>
      packages;  // in the order of sys.path, so that the first of a name is the one that is imported

  [[nodiscard]] const Package* find(std::string_view name) const;
  // The first whose name starts and ends so.
  [[nodiscard]] const Package* find_like(std::string_view start, std::string_view end = "") const;
};

Installation read_installation(const std::string& interpreter);

}  // namespace gpuden::host
