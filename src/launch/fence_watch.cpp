#include "launch/fence_watch.hpp"

#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "launch/needs.hpp"
#include "ledger/names.hpp"
#include "ledger/socket.hpp"
#include "sys/format.hpp"

namespace gpuden::launch {
namespace {

using plan::Freedom;
using plan::Mechanism;

constexpr sys::Duration kJustBefore = 10s;

// A user may have 128 inotify instances, and their editors and notebooks need some too.
sys::Fd take_slot() {
  constexpr int kSlots = 32;
  for (int number = 0; number < kSlots; ++number) {
    if (sys::Fd slot = ledger::bind_name(ledger::watch_name(geteuid(), number))) return slot;
  }
  return {};
}

std::string_view way_out(Mechanism mechanism, Freedom freedom) {
  if (mechanism == Mechanism::guard) return plan::kWayPastGuard;
  return freedom == Freedom::to_mount ? "try --fence namespaces, or else --fence off" : "try --fence off";
}

}  // namespace

void FenceWatch::begin(const std::vector<Mechanism>& mechanisms, const sys::Environment& caller) {
  slot_ = take_slot();
  if (slot_) events_.reset(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!events_) return;
  for (const NeedyFile& file : list_needy_files(caller)) {
    const auto would_fail = [&](Mechanism each) {
      return plan::takes_away(each, file.needs, geteuid() == 0);
    };
    if (std::ranges::none_of(mechanisms, would_fail)) continue;
    const auto sign = file.needs == Freedom::to_write_in_root ? IN_CREATE : IN_OPEN;
    const int watch = inotify_add_watch(events_.get(), file.path.c_str(), sign);
    if (watch >= 0) suspects_.emplace(watch, Suspect{file.needs, file.name});
  }
}

std::vector<int> FenceWatch::descriptors() const {
  if (!events_) return {};
  return {events_.get(), slot_.get()};
}

hold::Holding FenceWatch::watch(sys::Poll& poll) {
  poll.on(events_.get(), [this] { catch_up(); });
  return hold::Holding::goes_on;
}

void FenceWatch::catch_up() {
  alignas(inotify_event) std::array<char, 4096> buffer;
  const ssize_t size = read(events_.get(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&buffer.at(at));
    const auto suspect = suspects_.find(event->wd);
    const bool is_use = (event->mask & (IN_OPEN | IN_CREATE)) != 0;
    if (is_use && suspect != suspects_.end()) suspect->second.last_used = sys::Clock::now();
    at += static_cast<ssize_t>(sizeof *event + event->len);
  }
}

// The instance itself is closed later, since that can take the kernel milliseconds.
void FenceWatch::end() {
  if (events_) catch_up();
  slot_.reset();
}

Outcome FenceWatch::explain(Outcome outcome, std::optional<Mechanism> mechanism) const {
  const bool has_failed_by_itself = WIFEXITED(outcome.wait_status) && outcome.wait_status != 0 &&
                                    (outcome.end == End::natural || outcome.end == End::leftovers_ended);
  if (!mechanism || !has_failed_by_itself) return outcome;

  const Suspect* latest = nullptr;
  for (const auto& [watch, suspect] : suspects_) {
    const bool fits = suspect.last_used > sys::Clock::now() - kJustBefore &&
                      plan::takes_away(*mechanism, suspect.needs, geteuid() == 0);
    if (fits && (latest == nullptr || suspect.last_used > latest->last_used)) latest = &suspect;
  }
  if (latest == nullptr) return outcome;
  outcome.end = End::fenced_in;
  outcome.circumstance =
      format("probably because of the fence ({}), since {}; {}", plan::name_of(*mechanism),
             plan::describe_need(latest->needs, latest->name), way_out(*mechanism, latest->needs));
  return outcome;
}

}  // namespace gpuden::launch
