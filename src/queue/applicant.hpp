#pragma once

#include "queue/policy_input.hpp"
#include "sys/child.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {

struct Limit {
  int gpus_per_user = 0;
  Strings gpus;  // all that the host has
};

struct Choice {
  std::optional<ledger::RunningJob> job;  // with what it takes
  Strings in_use;                         // otherwise, the offered GPUs that are used outside gpuden
  Strings crowded;                        // and those whose sharers use so much that the job would not fit
};

// The job that queues, as far as the queue must know it. Whatever asks the driver can be slow, and keeps up
// the chore meanwhile.
class Applicant {
 public:
  Applicant() = default;
  Applicant(const Applicant&) = delete;
  Applicant& operator=(const Applicant&) = delete;
  virtual ~Applicant() = default;

  // Without a ticket, unless the job has waited before. It can change with each of the calls below.
  [[nodiscard]] virtual ledger::WaitingJob describe() const = 0;
  [[nodiscard]] virtual std::optional<Limit> limit() const = 0;
  [[nodiscard]] virtual SiteRules rules() const = 0;
  // Throws if its time limit cannot be longer by that much.
  virtual void extend(sys::Duration more) = 0;
  virtual void hold(bool is_held) = 0;
  // True if they have changed. Throws if the job can never start under the new ones.
  virtual bool follow_settings() = 0;
  virtual Choice choose(const Offer& offer, const sys::Chore& meanwhile) = 0;
  virtual Strings still_in_use(const Strings& gpus, const sys::Chore& meanwhile) = 0;
  // Its user's, from the history and from those of the holders that are theirs.
  virtual policy::RecentUse measure_use(const std::vector<ledger::Holder>& holders,
                                        const sys::Chore& meanwhile) = 0;
};

}  // namespace gpuden::queue
