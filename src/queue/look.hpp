#pragma once

#include "queue/applicant.hpp"
#include "queue/publication.hpp"

namespace gpuden::queue {

// The ledger as one job has seen it, itself included, and what the policy makes of that.
struct Look {
  Look(ledger::Contents seen, const Publication& publication, const SiteRules& rules)
      : contents(std::move(seen)),
        own(publication.add_to(contents)),
        input(contents, rules),
        verdicts(policy::decide(input.state())) {}

  [[nodiscard]] const policy::Verdict& verdict() const { return verdicts[own]; }
  [[nodiscard]] const policy::Start* start() const { return verdict().start(); }
  [[nodiscard]] bool may_start_at_once() const { return start() != nullptr && !start()->after; }

  ledger::Contents contents;
  policy::WaiterId own;
  PolicyInput input;
  std::vector<policy::Verdict> verdicts;
};

}  // namespace gpuden::queue
