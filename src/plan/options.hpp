#pragma once

#include "config/terms.hpp"
#include "plan/request.hpp"

namespace gpuden::plan {

struct WorkspaceRequest {
  bool private_tmp = false;
  std::optional<std::string> lasting_folder;
};

// All that a user can choose for a job but its command. store/description.cpp lists what is stored of it.
struct Options {
  Request request;
  std::optional<config::FenceMode> fence;  // otherwise the settings say
  std::optional<sys::Duration> longest_wait;
  config::Terms terms;
  std::string note;
  std::optional<std::string> reservation;  // the id of the one that it is to run in
  WorkspaceRequest workspace;
  std::optional<std::string> opencl_place;
  bool per_rank = false;
  bool wait_all = false;
};

}  // namespace gpuden::plan
