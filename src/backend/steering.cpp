#include "backend/steering.hpp"

#include "ledger/runner_names.hpp"
#include "policy/order.hpp"
#include "queue/peers.hpp"
#include "run/extension.hpp"
#include "state/status_reading.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::backend {
namespace {

using ledger::ControlMessage;
using ledger::Reply;

constexpr sys::Duration kLongestReply = 3s;
constexpr sys::Duration kLongestChange = 15s;

[[noreturn]] void throw_silent(const JobName& name) {
  throw sys::Error(format("job {} does not answer, and is unchanged", name.label()), "it may be stopped");
}

// False if it is to be tried again.
bool carry_out(const ledger::Contact& receiver, const ControlMessage& message, const JobName& name) {
  const Reply reply = ledger::send_control(receiver, message, kLongestReply);
  if (reply.kind == Reply::Kind::refused)
    throw sys::Error(format("cannot change {}: {}", name.label(), reply.text));
  if (reply.kind == Reply::Kind::silent) throw_silent(name);
  return reply.kind == Reply::Kind::done;
}

// A waiting job hangs up once it has posted its new record.
bool carry_out(const ledger::Waiter& waiter, const ControlMessage& message, const JobName& name) {
  const ledger::Contact receiver = ledger::contact(waiter.address);
  if (!carry_out(receiver, message, name)) return false;
  sys::await_readable(receiver.connection.get(), sys::from_now(kLongestReply));
  return true;
}

std::vector<const ledger::Holder*> leases_of(const Members& members) {
  std::vector<const ledger::Holder*> leases = members.holders;
  if (members.booking != nullptr) leases.push_back(members.booking);
  return leases;
}

// The limits of the job's members that are in the ledger now, by their ids. Each holder checks again, but
// this spares a sweep from being extended in part.
std::map<std::string, sys::Duration> check_members(const JobName& name, sys::Duration more) {
  host::LiveMachine machine;
  const state::Observation seen = state::observe_host(machine);
  const ledger::Contents contents = ledger::read_contents();
  const Members members = find_own_members(contents, name);
  if (members.booking != nullptr && !members.waiters.empty())
    throw sys::Error(format("booking {} still waits for its GPUs", name.id), "extend it once it has them");
  std::map<std::string, sys::Duration> limits;
  for (const ledger::Holder* lease : leases_of(members)) {
    const ledger::JobInfo& info = lease->job.info;
    if (!info.terms.limit) throw sys::Error(format("job {} has no time limit", info.id));
    run::check_extension(seen, lease->job, *info.terms.limit + more);
    limits[info.id] = *info.terms.limit;
  }
  for (const ledger::Waiter* waiter : members.waiters) {
    const ledger::JobInfo& info = waiter->job.info;
    if (!info.terms.limit) throw sys::Error(format("job {} has no time limit", name.label()));
    if (waiter->is_stopped) throw_silent(name);
    limits[info.id] = *info.terms.limit;
  }
  return limits;
}

// False if a job was busy, so that it is to be tried again.
bool apply_tickets(const JobName& name) {
  const ledger::Contents contents = ledger::read_contents();
  const Members members = find_members(contents, name);
  if (members.waiters.empty()) return true;
  const auto promoted = static_cast<policy::WaiterId>(members.waiters[0] - contents.waiters.data());
  const auto tickets = policy::promote(queue::PolicyInput(contents, {}).state(), promoted);
  for (const auto& [waiter, ticket] : tickets) {
    const ControlMessage message{.kind = ControlMessage::Kind::ticket,
                                 .amount = ticket.time_since_epoch().count()};
    if (!carry_out(contents.waiters[waiter], message, {contents.waiters[waiter].job.info.id})) return false;
    // Its runner stores that, for a reboot.
    ledger::send_control(ledger::contact_runner(contents.waiters[waiter].job.info.id), message,
                         ledger::kPatience);
  }
  // The user's former first job may yet start on what it remembers of the queue.
  const ledger::Waiter* former = nullptr;
  for (const ledger::Waiter& each : contents.waiters) {
    const bool is_earlier = former == nullptr || each.job.ticket < former->job.ticket;
    if (each.user() == members.waiters[0]->user() && is_earlier) former = &each;
  }
  if (former != nullptr) queue::tell(*former, ledger::Question::look_again);
  return true;
}

// False if the job was busy, so that it is to be tried again.
bool try_to_hold(const JobName& name, const ControlMessage& message) {
  const ledger::Contents contents = ledger::read_contents();
  const Members members = find_own_members(contents, name);
  if (members.booking != nullptr)
    throw sys::Error(format("{} is a booking", name.id), "`gpuden release` gives it back");
  const bool is_sweep = members.runner != nullptr && members.runner->sweep;
  if (!is_sweep && !members.holders.empty()) {
    if (message.amount == 0) return true;
    throw sys::Error(format("job {} runs already", name.id));
  }
  const ledger::Contact runner = ledger::contact_runner(name.id);
  if (ledger::find_living_runner(runner)) return carry_out(runner, message, name);
  if (members.waiters.empty()) throw sys::Error(format("job {} has nothing that waits", name.id));
  return carry_out(*members.waiters[0], message, name);
}

}  // namespace

std::optional<sys::Duration> extend(const JobName& name, sys::Duration more) {
  const ControlMessage message{.kind = ControlMessage::Kind::extend, .amount = more.count()};
  auto unchanged = check_members(name, more);
  std::optional<sys::Duration> longest;
  for (const auto& [id, limit] : unchanged) longest = std::max(longest.value_or(limit), limit + more);

  // A waiting job may be starting just now.
  for (const sys::Time give_up = sys::from_now(kLongestChange); !unchanged.empty();) {
    if (sys::passed(give_up)) throw_silent(name);
    const ledger::Contents contents = ledger::read_contents();
    const Members members = find_members(contents, name);
    std::map<std::string, sys::Duration> busy;
    for (const ledger::Holder* lease : leases_of(members)) {
      auto entry = unchanged.extract(lease->job.info.id);
      if (entry && !carry_out(ledger::contact(lease->address), message, name)) busy.insert(std::move(entry));
    }
    for (const ledger::Waiter* waiter : members.waiters) {
      auto entry = unchanged.extract(waiter->job.info.id);
      if (entry && !carry_out(*waiter, message, name)) busy.insert(std::move(entry));
    }
    if (members.booking != nullptr) queue::tell_all_of_change();
    const bool has_ended = !unchanged.empty() && members.has_only_runner() && members.runner == nullptr;
    if (has_ended) throw sys::Error(format("job {} has just ended", name.label()));
    unchanged = std::move(busy);
    if (!unchanged.empty()) sys::sleep_for(20ms);
  }
  // For what it starts from now on. One that has been killed starts nothing.
  const ledger::Contact runner = ledger::contact_runner(name.id);
  if (!name.line && ledger::find_living_runner(runner)) carry_out(runner, message, name);
  return longest;
}

void hold(const JobName& name, bool is_held) {
  if (name.line)
    throw sys::Error(format("{} is one command of a sweep", name.label()), "name the whole sweep");
  const ControlMessage message{.kind = ControlMessage::Kind::hold, .amount = is_held ? 1 : 0};
  for (const sys::Time give_up = sys::from_now(kLongestChange); !try_to_hold(name, message);) {
    if (sys::passed(give_up))
      throw sys::Error(format("job {} does not answer", name.label()), "it may be stopped");
    sys::sleep_for(20ms);
  }
}

void promote(const JobName& name) {
  const ledger::Contents contents = ledger::read_contents();
  const Members members = find_own_members(contents, name);
  if (members.waiters.empty()) {
    const char* why =
        members.holders.empty() ? "it waits for another job, or for its booked time" : "it runs already";
    throw sys::Error(format("job {} is not in the queue: {}", name.label(), why));
  }
  for (const sys::Time give_up = sys::from_now(kLongestChange); !apply_tickets(name);) {
    if (sys::passed(give_up)) throw_silent(name);
    sys::sleep_for(20ms);
  }
}

}  // namespace gpuden::backend
