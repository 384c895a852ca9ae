#pragma once

#include <string>
#include <string_view>

namespace gpuden::site {

struct Hook {
  std::string file_name;
  std::string text;
  std::string install;  // commands and configuration, for a person to apply
  std::string remove;
};

// `gpuden` is the binary's path on the execution hosts.
Hook make_hook(std::string_view scheduler, const std::string& gpuden);

// The start of the line by which a file is known as a hook of ours.
constexpr std::string_view kHookSignature = "Written by `gpuden site hook";

}  // namespace gpuden::site
