#pragma once

#include <functional>

#include "config/terms.hpp"
#include "hold/load_watch.hpp"
#include "hold/time_limit.hpp"
#include "hold/way_watch.hpp"
#include "launch/caller_state.hpp"
#include "launch/channel.hpp"
#include "plan/plan.hpp"
#include "sys/text.hpp"
#include "workspace/workspace.hpp"

namespace gpuden::launch {

// All that is needed to run one job.
struct Job {
  std::string id;
  Strings command;
  plan::Plan plan;
  workspace::Workspace workspace;
  sys::Time start;
  config::Terms terms;
  hold::LoadProbe probe;
  hold::WayProbe way_probe;
  hold::LimitCheck check_limit;
  int visited = -1;  // readable once the job that this one visits has ended; it is among `kept_open`
  bool wait_all = false;
  bool has_own_group = false;
  bool is_closed_in_by_guard = false;
  const sys::Environment& caller_environment;
  CallerState caller;
  // For a job whose fence is refused. They may take a question to the driver, which the plan was spared.
  std::function<plan::Masks()> find_unfenced_masks;
  std::function<void()> announce;  // called once, when it starts
  std::function<void(const std::string&)> notify;
  // Called once the outcome is known, by whichever process knows it.
  std::function<void(const Outcome&)> tell_end;
  std::vector<int> kept_open;  // for that, in the front and the keeper
  // Called once the lease is given back. It returns a notice, if there is one.
  std::function<std::optional<std::string>(const Outcome&)> record_end;
};

}  // namespace gpuden::launch
