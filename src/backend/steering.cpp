#include "backend/steering.hpp"

#include "config/calendar.hpp"
#include "ledger/runner_names.hpp"
#include "plan/time_limits.hpp"
#include "policy/order.hpp"
#include "queue/peers.hpp"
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

void check_extension(ledger::RunningJob job, sys::Duration more, ledger::Contents contents,
                     const config::Settings& settings) {
  ledger::JobInfo& info = job.info;
  if (!info.terms.limit) throw sys::Error(format("job {} has no time limit", info.id));
  *info.terms.limit += more;
  const bool holds_something = !job.gpus.empty() || !job.cpus.empty();
  const bool is_under_site_limits =
      holds_something && info.batch_key.empty() && !info.gpu_pool.is(grant::Pool::Kind::lease);
  if (is_under_site_limits)
    plan::check_length(*info.terms.limit,
                       info.is_reservation ? plan::Leaseholder::reservation : plan::Leaseholder::job,
                       settings);

  std::erase_if(contents.bookings, [&](const ledger::Holder& each) { return each.job.info.id == info.id; });
  queue::PolicyInput input(contents, {});
  const policy::Term term = input.term_of(job);
  const auto offer_until = [&](sys::Time time) {
    const sys::Duration room = time - (term.end - more);
    return room >= 1s ? format("it can have {} more", config::format_duration(room)) : "";
  };
  if (const auto booking = policy::find_clash(input.state(), term)) {
    throw sys::Error(format("that would run into {}'s booking for {}",
                            booking->owner ? sys::user_name(*booking->owner) : "someone",
                            config::format_time(sys::to_date(booking->start))),
                     offer_until(booking->start));
  }
  if (term.promise && policy::breaks_promise(input.state(), term)) {
    throw sys::Error(format("job {} has borrowed from a job that still waits, on the promise to end by {}",
                            info.id, config::format_time(sys::to_date(*term.promise))),
                     offer_until(*term.promise));
  }
}

std::vector<const ledger::Holder*> leases_of(const Members& members) {
  std::vector<const ledger::Holder*> leases = members.holders;
  if (members.booking != nullptr) leases.push_back(members.booking);
  return leases;
}

// The limits of the job's members that are in the ledger now, by their ids.
std::map<std::string, sys::Duration> check_members(const JobName& name, sys::Duration more) {
  const config::Settings settings = config::load_settings(sys::current_environment());
  const ledger::Contents contents = ledger::read_contents();
  const Members members = find_own_members(contents, name);
  if (members.booking != nullptr && !members.waiters.empty())
    throw sys::Error(format("booking {} still waits for its GPUs", name.id), "extend it once it has them");
  std::map<std::string, sys::Duration> limits;
  for (const ledger::Holder* lease : leases_of(members)) {
    check_extension(lease->job, more, contents, settings);
    limits[lease->job.info.id] = lease->job.info.terms.limit.value_or(sys::Duration{});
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

}  // namespace

std::optional<sys::Duration> extend(const JobName& name, sys::Duration more) {
  const ControlMessage message{.kind = ControlMessage::Kind::extend, .amount = more.count()};
  auto unchanged = check_members(name, more);
  std::optional<sys::Duration> longest;
  for (const auto& [id, limit] : unchanged) longest = std::max(longest.value_or(limit), limit + more);

  // For what it starts from now on. One that has been killed starts nothing.
  const ledger::Contact runner = ledger::contact_runner(name.id);
  if (!name.line && ledger::find_living_runner(runner)) carry_out(runner, message, name);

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
  return longest;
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
