#include "ledger/queue.hpp"

#include "ledger/board.hpp"

namespace gpuden::ledger {
namespace {

using namespace std::chrono_literals;

// Only this many jobs watch a GPU's holder, so that its release wakes a few and not a thousand.
constexpr int kFrontOfQueue = 16;
// How long the deadline waits for a job ahead that neither starts nor says that it cannot.
constexpr sys::Duration kLongestDecision = 10s;
// A name that is bound without a listener is mostly a lease in the making, which takes microseconds.
constexpr int kBriefRaces = 8;

Record with_ticket(Record record) {
  record.since = sys::Clock::now();
  return record;
}

// Keeps a peer that hangs up on every connection from making us spin.
class Brake {
 public:
  void apply() {
    if (++turns_ < 200) return;
    sys::wait_for({}, since_ + 100ms);
    turns_ = 0;
    since_ = sys::Clock::now();
  }

 private:
  int turns_ = 0;
  sys::Time since_ = sys::Clock::now();
};

}  // namespace

Offer preview(const Record& waiting) {
  const Line::Claims claims = Line(with_ticket(waiting)).review();
  Offer offer;
  for (std::size_t i = 0; i < waiting.gpus.size(); ++i) {
    if (!claims.gpus[i] && !contact(gpu_name(waiting.gpu_scope, waiting.gpus[i])).held)
      offer.gpus.push_back(waiting.gpus[i]);
  }
  for (const int cpu : waiting.cpus) {
    if (!contact(cpu_name(waiting.cpu_scope, cpu)).held) offer.cpus.push_back(cpu);
  }
  if (std::ssize(offer.cpus) < waiting.cpu_count + claims.cpus_to_leave) offer.cpus.clear();
  return offer;
}

Queue::Queue(Record waiting)
    : record_(with_ticket(std::move(waiting))),
      posting_(post(record_)),
      desk_({posting_[0].get()}),
      line_(record_) {}

sys::Chore Queue::chore() {
  return {.fd = desk_.fd(), .on_ready = [this] { desk_.serve(stuck_ ? Answer::waiting : Answer::deciding); }};
}

bool Queue::is_free(const std::string& name) {
  if (holders_.contains(name)) return false;
  Contact holder = contact(name, unconnected_);
  if (holder.held && !holder.connection) unwatchable_holder_ = true;
  if (holder.connection) holders_[name] = std::move(holder.connection);
  return !holder.held;
}

std::optional<Lease> Queue::attempt(const Client& client, const Line::Claims& claims) {
  std::erase_if(holders_, [](const auto& holder) { return sys::is_readable(holder.second.get()); });
  unwatchable_holder_ = false;

  Offer offer;
  int perhaps_free = 0;
  for (std::size_t i = 0; i < record_.gpus.size(); ++i) {
    if (claims.rivals[i] < kFrontOfQueue && !is_free(gpu_name(record_.gpu_scope, record_.gpus[i]))) continue;
    ++perhaps_free;
    if (!claims.gpus[i]) offer.gpus.push_back(record_.gpus[i]);
  }
  obstacle_ = perhaps_free < record_.gpu_count ? Obstacle::holders : Obstacle::jobs_ahead;
  if (std::ssize(offer.gpus) < record_.gpu_count) return std::nullopt;

  const bool all_cpus_claimed = claims.cpus_to_leave >= std::ssize(record_.cpus);
  if (record_.cpu_count > 0 && all_cpus_claimed && line_.size() >= kFrontOfQueue) return std::nullopt;
  for (const int cpu : record_.cpus) {
    if (is_free(cpu_name(record_.cpu_scope, cpu))) offer.cpus.push_back(cpu);
  }
  if (std::ssize(offer.cpus) < record_.cpu_count) obstacle_ = Obstacle::holders;
  if (std::ssize(offer.cpus) < record_.cpu_count + claims.cpus_to_leave) return std::nullopt;

  const Pick pick = client.pick(offer);
  if (pick.running) {
    obstacle_ = Obstacle::lost_race;
    return Lease::take(*pick.running);
  }
  if (perhaps_free == std::ssize(offer.gpus))
    obstacle_ = pick.look_again ? Obstacle::outside_use : Obstacle::holders;
  return std::nullopt;
}

// Holders wake us by letting go. Only what gives no such event is checked by the clock.
void Queue::schedule_checks() {
  const sys::Time now = sys::Clock::now();
  const bool due = sys::passed(next_check_);
  if (due) next_check_.reset();
  races_lost_ = obstacle_ == Obstacle::lost_race ? races_lost_ + 1 : 0;
  const auto check_in = [&](sys::Duration delay) { next_check_ = sys::earliest(next_check_, now + delay); };

  if (unwatchable_holder_) check_in(500ms);
  if (obstacle_ == Obstacle::lost_race)
    check_in(races_lost_ < kBriefRaces ? 1ms * (1 << races_lost_) : 500ms);
  if (obstacle_ == Obstacle::outside_use) check_in(kOutsideUsePeriod);
  if (obstacle_ == Obstacle::jobs_ahead) {
    if (due || (!stuck_ && !next_check_)) line_.ask();
    check_in(std::max<sys::Duration>(200ms, 4ms * line_.size()));
  }
}

void Queue::sleep(sys::Deadline deadline) {
  const sys::Chore visitors = chore();
  std::vector<pollfd> fds{sys::readable(visitors.fd)};
  for (const auto& [name, connection] : holders_) fds.push_back(sys::readable(connection.get()));
  line_.add_descriptors(fds);
  deadline = sys::earliest(sys::earliest(deadline, next_check_), line_.answer_due());
  const auto has_news = [](const pollfd& fd) { return fd.revents != 0; };
  while (sys::wait_for(fds, deadline) && std::none_of(fds.begin() + 1, fds.end(), has_news)) {
    visitors.on_ready();
    if (sys::passed(deadline)) return;
  }
}

std::optional<Lease> Queue::wait(const Client& client, sys::Deadline deadline) {
  std::size_t reported_place = 0;
  std::size_t last_place = 0;
  sys::Time moved;
  for (Brake brake;; brake.apply()) {
    const Line::Claims claims = line_.review();
    if (auto lease = attempt(client, claims)) return lease;

    if (std::exchange(last_place, place()) != place()) moved = sys::Clock::now();
    stuck_ = obstacle_ != Obstacle::lost_race || races_lost_ >= kBriefRaces;
    if (obstacle_ == Obstacle::jobs_ahead) stuck_ = claims.stuck || sys::passed(moved + kLongestDecision);
    if (stuck_ && sys::passed(deadline)) return std::nullopt;
    if (stuck_ && std::exchange(reported_place, place()) != place()) client.report(place());
    schedule_checks();
    sleep(stuck_ ? deadline : std::nullopt);
  }
}

}  // namespace gpuden::ledger
