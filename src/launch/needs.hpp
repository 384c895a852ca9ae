#pragma once

#include "launch/sources.hpp"
#include "plan/request.hpp"

// The programs that cannot work behind some fence.
namespace gpuden::launch {

// As far as the command shows them.
std::map<plan::Freedom, std::string> find_needs(const Sources& sources, const sys::Environment& caller);

struct NeedyFile {
  std::string name;
  std::string path;
  plan::Freedom needs;
};

// The files on this host whose use would show a need that the command has not.
std::vector<NeedyFile> list_needy_files(const sys::Environment& caller);

}  // namespace gpuden::launch
