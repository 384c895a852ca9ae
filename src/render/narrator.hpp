#pragma once

#include "render/phrases.hpp"

namespace gpuden::render {

// Tells the demo's story. It knows a job by its note.
class Narrator {
 public:
  // What has changed since the last call, and the host. Empty if nothing has.
  std::string tell(const HostStatus& host, std::size_t width);

 private:
  std::map<std::string, bool> is_running_;
};

}  // namespace gpuden::render
