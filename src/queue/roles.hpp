#pragma once

#include "queue/look.hpp"

// Who keeps an eye on what, so that a long queue costs little more than a short one.
//
// Each user's oldest waiting job is a leader. Leaders follow the running jobs closely, decide for the whole
// queue whenever one ends, and tell each job that can start to look again. Every other job is a follower, and
// watches its predecessor, which arrived before it. When that one leaves or is stopped, the follower looks
// again, and may find itself a leader. The oldest job that is not stopped has no predecessor, so some job
// always leads.
namespace gpuden::queue {

using policy::WaiterId;

// With more users than this, those who came last follow too.
constexpr std::size_t kMostLeaders = 16;

struct Role {
  std::optional<WaiterId> predecessor;  // none for a leader
  std::size_t rank = 0;  // the leaders come first; the higher it is, the less often the job checks
  std::vector<WaiterId> other_leaders;
  std::vector<WaiterId> followers;  // by arrival

  [[nodiscard]] bool leads() const { return !predecessor; }
};

Role find_role(const Look& look);
// The leaders that must look again now that this job has arrived or changed. One that stands ahead of a
// follower can start without knowing of it.
std::vector<WaiterId> find_concerned_leaders(const Look& look, const Role& role);
// The job that would lead if this one did not. It has led until now, if this one has come with an older
// ticket.
std::optional<WaiterId> find_displaced_leader(const Look& look, const Role& role);

// The other jobs of this one's pool that can start.
std::vector<WaiterId> find_starters(const Look& look);
// The waiting jobs without which that one might be told something else.
std::vector<WaiterId> find_obstacles(const Look& look, WaiterId hindered);
// The same for all jobs of this one's pool together.
std::vector<WaiterId> find_all_obstacles(const Look& look);

}  // namespace gpuden::queue
