#include "queue/holder_watch.hpp"

#include "ledger/find.hpp"

namespace gpuden::queue {

HolderWatch HolderWatch::closely(std::vector<ledger::Link> links) {
  HolderWatch watch;
  watch.links_ = std::move(links);
  return watch;
}

HolderWatch HolderWatch::from_afar(const std::vector<ledger::Link>& links) {
  HolderWatch watch;
  for (const ledger::Link& link : links) {
    const auto owner = link.owner;
    const auto keeper = owner ? ledger::find_keeper(*owner) : std::nullopt;
    sys::Fd exit = keeper ? sys::open_process(*keeper) : sys::Fd();
    // While the link lasts, the pid has not passed to another process.
    if (!exit || link.has_ended()) return {};
    watch.links_.push_back({.holder = link.holder, .connection = std::move(exit)});
  }
  return watch;
}

std::vector<std::size_t> HolderWatch::ended() const {
  std::vector<std::size_t> positions;
  for (const ledger::Link& link : links_) {
    if (link.holder && link.has_ended()) positions.push_back(*link.holder);
  }
  return positions;
}

HolderSight HolderWatch::sight() const {
  if (links_.empty()) return HolderSight::none;
  const bool has_silent_end =
      std::ranges::any_of(links_, [](const ledger::Link& link) { return !link.connection; });
  return has_silent_end ? HolderSight::by_clock : HolderSight::by_event;
}

void HolderWatch::add_to(sys::Poll& poll, const std::function<void()>& on_end) const {
  for (const ledger::Link& link : links_) poll.on(link.connection.get(), on_end);
}

}  // namespace gpuden::queue
