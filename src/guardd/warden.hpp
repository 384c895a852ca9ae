#pragma once

#include "guardd/bpf.hpp"
#include "guardd/occupants.hpp"
#include "guardd/proof.hpp"

namespace gpuden::guardd {

// Keeps the gate, the scopes and root's history in step with the tenancies.
class Warden {
 public:
  // It goes on where the last one has stopped.
  Warden();

  // Throws the reason for a refusal.
  void grant(const guard::Request& request, const Caller& caller, const std::vector<sys::Fd>& lease);
  // Follows the rules, and ends the tenancies that are over.
  void review();

 private:
  void let_visit(const Caller& caller, pid_t visited);
  void admit(Tenancy newcomer, const guard::Request& request, const Caller& caller);
  // True if it is over.
  bool advance(Tenancy& tenancy) const;
  void end_those(const std::function<bool(Tenancy&)>& is_over);
  void evict(const Tenancy& ended) const;
  [[nodiscard]] bool may_stay(const Occupant& occupant, guard::Device device) const;
  void record(const Tenancy& ended) const;
  void publish();

  guard::Rules rules_;
  std::vector<Tenancy> tenancies_;
  std::uint64_t first_start_ = 0;  // in the ticks of a process's start
  std::optional<std::string> saved_;
  std::string sharers_;
  std::optional<std::set<Pass>> passes_;
};

// Takes away all that a Warden has set up.
void dismantle();

}  // namespace gpuden::guardd
