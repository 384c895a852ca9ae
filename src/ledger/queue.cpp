#include "ledger/queue.hpp"

#include <malloc.h>

#include "ledger/board.hpp"
#include "ledger/names.hpp"

namespace gpuden::ledger {
namespace {

using namespace std::chrono_literals;

// Only this many jobs watch a GPU's holder, so that its release wakes a few and not a thousand.
constexpr int kFrontOfQueue = 16;
// Up to this place, a stopped job ahead is passed within a second.
constexpr std::size_t kPromptlyPassed = 175;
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

// Holdings are counted only if a job ahead is under the limit, and then once.
Line::Claims review(Line& line, Lookout& lookout, const Terms& terms) {
  std::optional<Holdings> holdings;
  return line.review([&](uid_t user) {
    if (!terms.gpus_per_user) return std::numeric_limits<int>::max();
    if (!holdings) holdings = lookout.count_holdings(terms);
    return *terms.gpus_per_user - static_cast<int>((*holdings)[user].size());
  });
}

void add_to_offer(Offer& offer, const std::string& key, config::Bytes declared) {
  offer.gpus.push_back(key);
  if (declared > 0) offer.declared[key] = declared;
}

// Leaves in the offer what the user's limit allows, and says whether that could be enough.
bool keep_to_limit(Offer& offer, const Record& waiting, Lookout& lookout, const Terms& terms) {
  if (!waiting.limited_user || !terms.gpus_per_user) return true;
  const auto held = lookout.count_holdings(terms, waiting.limited_user)[*waiting.limited_user];
  const auto is_new = [&](const std::string& key) { return !held.contains(gpu_of(key)); };
  const auto own = std::ssize(offer.gpus) - std::count_if(offer.gpus.begin(), offer.gpus.end(), is_new);
  const auto room = std::max<std::ptrdiff_t>(*terms.gpus_per_user - std::ssize(held), 0);
  if (room == 0) std::erase_if(offer.gpus, is_new);
  return own + room >= waiting.gpu_count;
}

// Whether the user's limit alone keeps the job waiting, whatever comes free.
bool is_over_limit(const Record& waiting, Lookout& lookout, const Terms& terms) {
  if (!waiting.limited_user || waiting.share ||
      (!waiting.reserved_for && is_reserved_key(waiting.gpus.back())))
    return false;
  const auto held = lookout.count_holdings(terms, waiting.limited_user)[*waiting.limited_user];
  return std::ssize(held) + waiting.gpu_count > terms.gpus_per_user.value_or(std::numeric_limits<int>::max());
}

}  // namespace

Offer preview(const Record& waiting, const Terms& terms) {
  Lookout lookout;
  Line line(with_ticket(waiting));
  const Line::Claims claims = review(line, lookout, terms);
  Offer offer;
  for (std::size_t i = 0; i < waiting.gpus.size(); ++i) {
    const auto declared =
        claims.gpus[i] ? std::nullopt : lookout.look_at_gpu(waiting, waiting.gpus[i], terms);
    if (declared) add_to_offer(offer, waiting.gpus[i], *declared);
  }
  if (!keep_to_limit(offer, waiting, lookout, terms)) offer.gpus.clear();
  for (const int cpu : waiting.cpus) {
    if (lookout.is_free(cpu_name(waiting.cpu_scope, cpu))) offer.cpus.push_back(cpu);
  }
  if (std::ssize(offer.cpus) < waiting.cpu_count + claims.cpus_to_leave) offer.cpus.clear();
  return offer;
}

Queue::Queue(Record waiting, Terms terms)
    : record_(with_ticket(std::move(waiting))),
      terms_(std::move(terms)),
      posting_(post(record_)),
      desk_({posting_[0].get()}),
      line_(record_) {
  // Reading a long queue takes far more memory than waiting in it.
  if (line_.size() >= kFrontOfQueue) malloc_trim(0);
}

sys::Chore Queue::chore() {
  return {.fd = desk_.fd(), .on_ready = [this] { desk_.serve(stuck_ ? Answer::waiting : Answer::deciding); }};
}

std::optional<Lease> Queue::take(const Record& running) {
  obstacle_ = Obstacle::lost_race;
  auto [lease, unanswered] = Lease::take(running, terms_, chore());
  if (unanswered) lookout_.shun(*unanswered);
  if (!lease || !record_.limited_user || !terms_.gpus_per_user) return std::move(lease);
  // Counted again with the lease in hand, so of two jobs that race, at least one counts the other.
  const bool only_reserved = running.borrowed.size() == running.gpus.size();
  if (!only_reserved &&
      std::ssize(lookout_.count_holdings(terms_)[*record_.limited_user]) > *terms_.gpus_per_user)
    return std::nullopt;
  return std::move(lease);
}

std::optional<Lease> Queue::attempt(const Client& client, const Line::Claims& claims) {
  lookout_.refresh();

  Offer offer;
  int perhaps_free = 0;
  for (std::size_t i = 0; i < record_.gpus.size(); ++i) {
    const auto declared =
        claims.rivals[i] < kFrontOfQueue ? lookout_.look_at_gpu(record_, record_.gpus[i], terms_) : 0;
    if (!declared) continue;
    ++perhaps_free;
    if (!claims.gpus[i]) add_to_offer(offer, record_.gpus[i], *declared);
  }
  obstacle_ = perhaps_free < record_.gpu_count ? Obstacle::holders : Obstacle::jobs_ahead;
  if (std::ssize(offer.gpus) < record_.gpu_count) return std::nullopt;

  const bool nothing_claimed = perhaps_free == std::ssize(offer.gpus);
  if (!keep_to_limit(offer, record_, lookout_, terms_)) {
    obstacle_ = Obstacle::users_limit;
    return std::nullopt;
  }
  const bool all_cpus_claimed = claims.cpus_to_leave >= std::ssize(record_.cpus);
  if (record_.cpu_count > 0 && all_cpus_claimed && line_.size() >= kFrontOfQueue) return std::nullopt;
  for (const int cpu : record_.cpus) {
    if (lookout_.is_free(cpu_name(record_.cpu_scope, cpu))) offer.cpus.push_back(cpu);
  }
  if (std::ssize(offer.cpus) < record_.cpu_count) obstacle_ = Obstacle::holders;
  if (std::ssize(offer.cpus) < record_.cpu_count + claims.cpus_to_leave) return std::nullopt;

  const Pick pick = client.pick(offer);
  if (pick.running) return take(*pick.running);
  if (nothing_claimed) obstacle_ = pick.look_again ? Obstacle::outside_use : Obstacle::holders;
  return std::nullopt;
}

// Far back in the queue, a job has not looked at the leases. If too few are free, the jobs ahead do not
// matter, and it can sleep until a holder has gone. It looks no more often than it would ask those jobs.
bool Queue::is_held_up_anyway() {
  if (from_afar_.all_keepers_live()) return true;
  from_afar_ = {};
  if (place_at_last_check_ != 0 && !sys::passed(next_check_)) return false;
  const auto is_available = [&](const std::string& key) {
    return from_afar_.look_at_gpu(record_, key, terms_).has_value();
  };
  const auto is_free = [&](int cpu) { return from_afar_.is_free(cpu_name(record_.cpu_scope, cpu)); };
  const bool too_few =
      std::count_if(record_.gpus.begin(), record_.gpus.end(), is_available) < record_.gpu_count ||
      std::count_if(record_.cpus.begin(), record_.cpus.end(), is_free) < record_.cpu_count ||
      is_over_limit(record_, from_afar_, terms_);
  if (too_few && from_afar_.stand_back()) return true;
  from_afar_ = {};
  // While a long queue moves, or nothing is free, there is no reason to think that the jobs ahead are
  // stopped.
  doubts_jobs_ahead_ = !too_few && (place() <= kPromptlyPassed || place_at_last_check_ == place());
  return false;
}

// Waiting for jobs ahead takes the clock, so any obstacle that sends an event is preferred.
void Queue::look_past_jobs_ahead() {
  doubts_jobs_ahead_ = true;
  if (obstacle_ != Obstacle::jobs_ahead || line_.size() < kFrontOfQueue) {
    from_afar_ = {};
    if (obstacle_ == Obstacle::jobs_ahead && is_over_limit(record_, lookout_, terms_))
      obstacle_ = Obstacle::users_limit;
  } else if (is_held_up_anyway()) {
    obstacle_ = Obstacle::holders;
    place_at_last_check_ = place();
  }
}

// Holders wake us by letting go. Only what gives no such event is checked by the clock.
void Queue::schedule_checks() {
  const sys::Time now = sys::Clock::now();
  const bool due = sys::passed(next_check_);
  if (due) next_check_.reset();
  races_lost_ = obstacle_ == Obstacle::lost_race ? races_lost_ + 1 : 0;
  const auto check_in = [&](sys::Duration delay) { next_check_ = sys::earliest(next_check_, now + delay); };

  if (lookout_.needs_clock()) check_in(500ms);
  if (obstacle_ == Obstacle::lost_race)
    check_in(races_lost_ < kBriefRaces ? 1ms * (1 << races_lost_) : 500ms);
  if (obstacle_ == Obstacle::outside_use) check_in(kOutsideUsePeriod);
  if (obstacle_ == Obstacle::jobs_ahead) {
    if ((due && doubts_jobs_ahead_) || (!stuck_ && (due || !next_check_))) line_.ask();
    if (due || place_at_last_check_ == 0) place_at_last_check_ = place();
    check_in(std::max<sys::Duration>(200ms, 4ms * line_.size()));
  }
}

void Queue::sleep(sys::Deadline deadline) {
  const sys::Chore visitors = chore();
  std::vector<pollfd> fds{sys::readable(visitors.fd)};
  lookout_.add_descriptors(fds);
  from_afar_.add_descriptors(fds);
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
    const Line::Claims claims = review(line_, lookout_, terms_);
    if (auto lease = attempt(client, claims)) return lease;
    look_past_jobs_ahead();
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
