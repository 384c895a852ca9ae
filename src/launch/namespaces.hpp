#pragma once

#include <functional>
#include <string>

#include "launch/ssh_config.hpp"

namespace gpuden::launch {

// A mount namespace of this process's own, inside a user namespace unless it is root's.
class Namespaces {
 public:
  // Throws if they are refused, naming the likely cause.
  explicit Namespaces(const sys::Environment& caller);

  // Keeps ssh working. Copies of its files are made in `folder`, and have no name there afterwards.
  void adopt_ssh_files(const std::string& folder);

 private:
  std::vector<FileCopy> ssh_files_;
};

void bind_mount(const std::string& source, const std::string& target);

// Runs `step` in a child. The reason, if it fails.
std::optional<std::string> try_in_child(const std::function<void()>& step);

}  // namespace gpuden::launch
