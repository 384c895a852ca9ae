#pragma once

#include <string>

#include "sys/child.hpp"
#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {

// Several jobs hold one name by passing its descriptor on, so it stays taken until the last has ended.

constexpr char kAsksToJoin = 'L';
// A gpuden that takes longer than this to answer is stopped or frozen.
constexpr sys::Duration kPatience = 300ms;

struct Door {
  int listener;  // at which the name can be asked for
  int name;
  bool to_own_user_only = false;
};

bool let_join(int visitor, const Door& door);

// Asks at every door at once. No descriptor if all have gone or stay silent.
sys::Fd join_lease(const std::string& name, const Strings& doors, const sys::Chore& meanwhile);

}  // namespace gpuden::ledger
