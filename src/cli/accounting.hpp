#pragma once

#include "cli/situation.hpp"
#include "history/entry.hpp"
#include "launch/channel.hpp"

namespace gpuden::cli {

// Remembers when and where a lease began, for the history line at its end.
class Account {
 public:
  Account(const Situation& situation, const ledger::Record& running, sys::Time arrival);

  // The notice, if the user's history could not be written.
  [[nodiscard]] std::optional<std::string> close(const std::optional<launch::Outcome>& outcome) const;

 private:
  const sys::Environment& environment_;
  sys::Time start_;
  history::Entry entry_;
};

}  // namespace gpuden::cli
