#pragma once

#include "queue/policy_input.hpp"

namespace gpuden::queue {

// The ledger as one job has seen it, and what the policy makes of that.
struct Look {
  // The job itself counts as it is now, whatever the listing has made of it.
  Look(ledger::Contents seen, const ledger::ListedWaitingJob& itself, const SiteRules& rules)
      : contents(with_last(itself, std::move(seen))),
        own(contents.waiters.size() - 1),
        input(contents, rules),
        verdicts(policy::decide(input.state())) {}

  [[nodiscard]] const policy::State& state() const { return input.state(); }
  [[nodiscard]] const policy::Verdict& verdict() const { return verdicts[own]; }
  [[nodiscard]] const policy::Start* start() const { return verdict().start(); }
  [[nodiscard]] bool may_start_at_once() const { return start() != nullptr && !start()->after; }

  ledger::Contents contents;
  policy::WaiterId own;
  PolicyInput input;
  std::vector<policy::Verdict> verdicts;

 private:
  static ledger::Contents with_last(const ledger::ListedWaitingJob& itself, ledger::Contents contents) {
    std::erase_if(contents.waiters,
                  [&](const ledger::Waiter& each) { return each.job.info.id == itself.job.info.id; });
    contents.waiters.push_back({itself});
    return contents;
  }
};

}  // namespace gpuden::queue
