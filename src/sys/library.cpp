#include "sys/library.hpp"

#include <sys/stat.h>

#include <cstdlib>
#include <set>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

Strings find_drivers_library(std::string_view name) {
  constexpr std::string_view kUsualFolders =
      "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib:/usr/local/nvidia/lib64:"
      "/.singularity.d/libs:/run/opengl-driver/lib:/usr/lib/wsl/lib";
  const char* own = std::getenv("LD_LIBRARY_PATH");
  const std::string search = format("{}:{}", kUsualFolders, own != nullptr ? own : "");

  Strings paths;
  std::set<std::pair<dev_t, ino_t>> found;
  for (const auto folder : split(search, ':')) {
    std::string path = format("{}/{}", folder, name);
    struct stat status {};
    const bool is_there = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    if (is_there && found.emplace(status.st_dev, status.st_ino).second) paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace gpuden::sys
