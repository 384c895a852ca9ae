#include "history/usage_timeline.hpp"

#include <algorithm>

#include "policy/recent_use.hpp"

namespace gpuden::history {
namespace {

using Steps = UsageTimeline::Steps;

constexpr std::size_t kMostSteps = 128;

Steps::iterator split_at(Steps& steps, double time) {
  const auto later = steps.upper_bound(time);
  const double part = later == steps.begin() ? 0 : std::prev(later)->second;
  return steps.try_emplace(time, part).first;
}

// Joins the older half in pairs. The weights keep use_at() as it was.
void coarsen(Steps& steps) {
  auto first = steps.begin();
  for (std::size_t pairs = steps.size() / 4; pairs > 0; --pairs) {
    const auto second = std::next(first);
    const double end = std::next(second)->first;
    const double first_weight = policy::use_of_span(end - first->first, end - second->first);
    const double second_weight = policy::use_of_span(end - second->first, 0);
    const double weight = first_weight + second_weight;
    if (weight > 0) first->second = (first->second * first_weight + second->second * second_weight) / weight;
    first = steps.erase(second);
  }
}

}  // namespace

void UsageTimeline::add(const Entry& entry) {
  for (const int gpu : entry.gpus) {
    Steps& steps = gpus[gpu];
    const auto start = split_at(steps, entry.started);
    const auto end = split_at(steps, entry.started + entry.ran);
    for (auto step = start; step != end; ++step) step->second = std::min(step->second + entry.fraction, 1.0);
    if (steps.size() > kMostSteps) coarsen(steps);
  }
}

double UsageTimeline::use_at(double now) const {
  double use = 0;
  for (const auto& [gpu, steps] : gpus) {
    double since = 0;
    double held = 0;
    for (const auto& [time, part] : steps) {
      if (held > 0) use += held * policy::use_of_span(now - since, now - time);
      since = time;
      held = part;
    }
  }
  return use;
}

}  // namespace gpuden::history
