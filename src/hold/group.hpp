#pragma once

#include <functional>

#include "ledger/lease.hpp"

// One lease for processes that have no common parent to keep it: the ranks of a launcher, or a scheduler's
// job and its later tasks. A detached process holds it until the last member has ended.
namespace gpuden::hold {

struct Membership {
  ledger::RunningJob job;
  // A member counts while its process lives or a copy of these is open.
  std::vector<sys::Fd> descriptors;
};

struct Founding {
  ledger::RunningJob job;
  ledger::Lease lease;
  std::function<void()> afterwards;  // called by the holder, once the lease has gone
};

// The first of a user's processes with this key calls `found`, and the others wait for its result.
Membership join_group(const std::string& key, const std::function<Founding()>& found, sys::Deadline deadline);

}  // namespace gpuden::hold
