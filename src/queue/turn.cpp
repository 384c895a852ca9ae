#include "queue/turn.hpp"

#include <malloc.h>

#include <cmath>

#include "queue/attempts.hpp"
#include "queue/pace.hpp"
#include "queue/wait_loop.hpp"
#include "sys/error.hpp"

// A job posts its record before it first reads the ledger. So of two jobs that arrive together at least one
// sees the other, and it tells the other to look again if that one can start. Jobs that see the ledger
// differently may take their turns out of order, but never the same GPU: the lease sees to that. A job that
// is killed at any step leaves nothing, and one that is stopped is passed by those who find it silent.
namespace gpuden::queue {
namespace {

using ledger::Answer;
using Audience = Publication::Audience;

// Before it says that it waits, a job checks on those in its way, unless this many are before it. One job can
// be in the way of all, and would seem stopped to those whom it has no room for.
constexpr std::size_t kMostWhoDoubt = 32;

bool wants_nothing(const ledger::WaitingJob& job) {
  return job.gpu_count == 0 && job.cpu_count == 0 && !job.is_held;
}

// Keeps a peer that hangs up on every connection, or nudges without end, from making us spin.
class Brake {
 public:
  sys::Duration pause_needed() {
    if (++looks_ < 20) return {};
    looks_ = 0;
    const sys::Time now = sys::Clock::now();
    const sys::Time resumption = std::max(now, since_ + 100ms);
    since_ = resumption;
    return resumption - now;
  }

 private:
  int looks_ = 0;
  sys::Time since_ = sys::Clock::now();
};

bool differs_much(const policy::RecentUse& published, const policy::RecentUse& measured) {
  const double expected = published.at(measured.as_of);
  return std::abs(published.gpus_held - measured.gpus_held) > 0.001 ||
         std::abs(expected - measured.gpu_seconds) > 10 + expected / 1000;
}

// The lease is missing in a rehearsal.
struct Success {
  std::optional<ledger::Lease> lease;
};

class Turn {
 public:
  Turn(Applicant& applicant, Audience audience, sys::Deadline deadline, Report report)
      : applicant_(applicant),
        deadline_(deadline),
        report_(std::move(report)),
        publication_(describe(), audience),
        attempts_(applicant),
        wait_loop_(publication_) {
    publication_.on_control([this](const ledger::ControlMessage& message) { return accept(message); });
  }

  // Nothing if the deadline passes.
  std::optional<Success> run() {
    for (Brake brake;; wait_loop_.pause(brake.pause_needed())) {
      Look look = look_at_ledger();
      const bool is_settled = look.may_start_at_once() || watch_and_hear_out(look);
      if (!is_settled || defers_to_earlier_job(look)) continue;
      if (look.start() != nullptr) {
        auto success = attempt(look);
        if (success || gives_up_after_miss(look)) return finish(std::move(look), std::move(success));
        continue;
      }
      if (must_give_up_) return finish(std::move(look), std::nullopt);
      report(look);
      if (auto success = rest(std::move(look))) return success;
    }
  }

  ledger::Contents last_seen() && { return std::move(remembered_); }

 private:
  [[nodiscard]] const ledger::WaitingJob& job() const { return publication_.own().job; }

  [[nodiscard]] ledger::WaitingJob describe() const {
    ledger::WaitingJob wish = applicant_.describe();
    wish.gives_up = deadline_;
    return wish;
  }

  std::optional<Success> finish(Look look, std::optional<Success> success) {
    remembered_ = std::move(look.contents);
    return success;
  }

  // True if the job now waits for something else.
  bool post_changes() {
    ledger::WaitingJob wish = describe();
    wish.ticket = job().ticket;
    if (wish == job()) return false;
    publication_.post_anew(std::move(wish));
    return true;
  }

  // Posting anew wakes the next follower, which then reads the settings too.
  bool follow_settings() {
    if (!applicant_.follow_settings()) return false;
    publication_.post_anew(describe());
    has_led_ = false;  // so that a new weight can lower its user's figure
    has_news_for_leaders_ = true;
    return true;
  }

  // It takes effect at the next look, since the record cannot be replaced while its visitors are served.
  ledger::Reply accept(const ledger::ControlMessage& message) {
    const sys::Duration amount(message.amount);
    try {
      if (message.kind == ledger::ControlMessage::Kind::extend) applicant_.extend(amount);
      if (message.kind == ledger::ControlMessage::Kind::hold) applicant_.hold(message.amount != 0);
    } catch (const sys::Error& error) {
      return ledger::Reply::refusal(error.what());
    }
    pending_ticket_ = message.kind == ledger::ControlMessage::Kind::ticket ? sys::Time(amount) : job().ticket;
    return {};
  }

  void apply_control() {
    if (!pending_ticket_) return;
    publication_.post_anew(describe(), std::exchange(pending_ticket_, std::nullopt));
    has_news_for_leaders_ = true;
  }

  // True if it has published a new figure.
  bool update_use(const std::vector<ledger::Holder>& holders) {
    if (job().order != config::QueueOrder::fair) return false;
    policy::RecentUse use = applicant_.measure_use(holders, publication_.chore());
    const auto& published = publication_.own().use;
    // A job reaches the history only after its lease has gone, or never. A leader has seen it run.
    if (published && has_led_) use.gpu_seconds = std::max(use.gpu_seconds, published->at(use.as_of));
    if (published && !differs_much(*published, use)) return false;
    publication_.set_use(use);
    has_news_for_leaders_ = true;
    return true;
  }

  ledger::Contents read_ledger() {
    ledger::Query query{
        .pool = job().info.gpu_pool, .detail = ledger::Detail::for_queue, .asker = job().info.id};
    for (const auto& gpu : job().gpus) query.gpus.push_back(gpu.key);
    publication_.take_requests();
    ledger::Reading reading = ledger::read_ledger(query);
    links_ = std::move(reading.links);
    wait_loop_.mark_stopped(reading.contents);
    attempts_.drop_needless_bars(reading.contents, job());
    publication_.set_barred(attempts_.barred());
    return std::move(reading.contents);
  }

  // A newcomer has no figure for its user's use, and so counts as the last. It reads the history only if that
  // keeps it from starting.
  Look look_at_ledger() {
    publication_.set_answer(Answer::deciding);
    apply_control();
    ledger::Contents contents = read_ledger();
    // Afterwards, so that a GPU that was excluded before it came free is never taken.
    while (has_looked_ && follow_settings()) contents = read_ledger();
    has_looked_ = true;
    const bool has_figure = publication_.own().use.has_value();
    if (has_figure) update_use(contents.holders);
    Look look(std::move(contents), publication_.own(), applicant_.rules());
    if (has_figure || look.start() != nullptr || !update_use(look.contents.holders)) return look;
    return {std::move(look.contents), publication_.own(), applicant_.rules()};
  }

  void tell_news(const Look& look, const Role& role) {
    std::vector<WaiterId> concerned;
    if (std::exchange(has_news_for_leaders_, false)) concerned = find_concerned_leaders(look, role);
    // It would otherwise start from a memory that lacks this job.
    const bool has_new_ticket = std::exchange(told_ticket_, job().ticket) != job().ticket;
    const auto displaced = has_new_ticket ? find_displaced_leader(look, role) : std::nullopt;
    if (displaced) concerned.push_back(*displaced);
    for (const WaiterId id : concerned) tell(look.contents.waiters[id], ledger::Question::note_change);
    if (role.leads()) tell_those_who_must_give_way(look);
  }

  // False if the look is out of date already.
  bool watch_and_hear_out(const Look& look) {
    const Role role = find_role(look);
    has_led_ = role.leads();
    if (publication_.is_public()) tell_news(look, role);
    if (look.start() == nullptr) {
      publication_.set_answer(Answer::waiting);
      if (attempts_.barred().empty()) attempts_.forget_misses();
    }
    must_give_up_ = sys::passed(deadline_);
    const bool is_about_to_report = !reported_place_ && role.rank < kMostWhoDoubt;
    const bool needs_certainty = look.start() != nullptr || must_give_up_ || is_about_to_report;
    wait_loop_.begin(look, role, std::move(links_), needs_certainty || std::exchange(was_nudged_, false));
    // A queue that never stands still must not keep the job for ever.
    const bool is_long_overdue =
        deadline_ && sys::passed(std::max(*deadline_, job().ticket) + pace::kLongestDecision);
    return !needs_certainty || is_long_overdue || wait_loop_.hear_out(look);
  }

  // An earlier job that could start has said that it cannot. It may not have looked since the GPUs came free,
  // or we may have missed a newcomer. So both look again, and it is passed only if they keep disagreeing.
  bool defers_to_earlier_job(const Look& look) {
    constexpr int kMostDeferrals = 3;
    if (look.start() == nullptr) deferrals_ = 0;
    if (look.start() == nullptr || look.may_start_at_once() || deferrals_ == kMostDeferrals) return false;
    const ledger::Waiter& earlier = look.contents.waiters[look.start()->after.value()];
    if (!wait_loop_.has_said_that_it_waits(earlier)) return false;
    tell(earlier, ledger::Question::look_again);
    wait_loop_.pause(pace::after_misses(++deferrals_));
    return true;
  }

  std::optional<Success> attempt(const Look& look) {
    const auto chosen =
        attempts_.choose(look.input.offer_of(*look.start(), job().ticket), publication_.chore());
    if (chosen && !publication_.is_public()) return Success{};
    auto lease = chosen ? attempts_.take(*chosen, job(), publication_.chore()) : std::nullopt;
    if (lease) return Success{std::move(lease)};
    publication_.set_barred(attempts_.barred());
    post_changes();
    next_review_ = sys::from_now(pace::kReview);
    return std::nullopt;
  }

  bool gives_up_after_miss(const Look& look) {
    const bool has_no_explanation = attempts_.barred().empty();
    if (attempts_.keeps_missing() && has_no_explanation) {
      if (sys::passed(deadline_)) return true;
      publication_.set_answer(Answer::waiting);
      report(look);
    }
    if (attempts_.misses() > 0) wait_loop_.pause(pace::after_misses(attempts_.misses() - 1));
    return false;
  }

  void report(const Look& look) {
    const std::size_t place = look.verdict().place;
    if (std::exchange(reported_place_, place) != place && report_)
      report_(look.contents, place, publication_.chore());
  }

  // True if the job should look again.
  bool review() {
    next_review_ = sys::from_now(pace::kReview);
    if (attempts_.review_bars(publication_.chore())) return true;
    return has_led_ && (follow_settings() || update_use(remembered_.holders));
  }

  // Reading a long queue takes milliseconds, so a leader first decides on what it remembers.
  std::optional<Success> start_from_memory() {
    ledger::Contents contents = std::move(remembered_);
    for (const std::size_t position : wait_loop_.ended_holders()) contents.holders[position].job = {};
    contents.now = sys::Clock::now();
    const Look look(std::move(contents), publication_.own(), applicant_.rules());
    if (look.start() == nullptr) {
      wait_loop_.tell_starters(look);
      if (!find_starters(look).empty()) give_head_start();
    }
    if (!look.may_start_at_once() || pending_ticket_ || follow_settings()) return std::nullopt;
    return attempt(look);
  }

  void give_head_start() { wait_loop_.pause(pace::head_start(queue_length_)); }

  // Sleeps until there is a reason to look again.
  std::optional<Success> rest(Look look) {
    constexpr std::size_t kLongQueue = 16;
    queue_length_ = look.contents.waiters.size();
    {
      Look dropped = std::move(look);
      remembered_ = has_led_ ? remember(std::move(dropped)) : ledger::Contents{};
    }
    // Reading a long queue takes far more memory than waiting in it.
    if (queue_length_ >= kLongQueue) malloc_trim(0);

    const bool has_duties = has_led_ || !attempts_.barred().empty();
    while (true) {
      const Wake wake = wait_loop_.sleep(has_duties ? sys::earliest(deadline_, next_review_) : deadline_);
      if (wake == Wake::holder_ended) return start_from_memory();
      if (wake == Wake::job_left) give_head_start();
      was_nudged_ = wake == Wake::nudged;
      const bool has_found_news = has_duties && sys::passed(next_review_) && review();
      if (wake != Wake::alarm || has_found_news || sys::passed(deadline_)) return std::nullopt;
    }
  }

  Applicant& applicant_;
  sys::Deadline deadline_;
  Report report_;
  Publication publication_;
  Attempts attempts_;
  WaitLoop wait_loop_;

  std::vector<ledger::Link> links_;  // to the holders of the last look
  ledger::Contents remembered_;
  std::size_t queue_length_ = 0;
  std::optional<std::size_t> reported_place_;
  sys::Time next_review_ = sys::from_now(pace::kReview);
  sys::Deadline pending_ticket_;  // while a control message waits to be carried out
  sys::Deadline told_ticket_;
  int deferrals_ = 0;
  bool has_looked_ = false;
  bool has_led_ = false;  // since the last look
  bool has_news_for_leaders_ = true;
  bool was_nudged_ = false;
  bool must_give_up_ = false;  // the deadline had passed before the jobs in the way were asked
};

ledger::Lease take_without_queue(Applicant& applicant) {
  const Choice choice = applicant.choose({}, {});
  return std::get<ledger::Lease>(ledger::Lease::take(choice.job.value(), 0, {}));
}

}  // namespace

std::variant<ledger::Lease, ledger::Contents> wait_for_turn(Applicant& applicant, sys::Deadline deadline,
                                                            const Report& report) {
  if (wants_nothing(applicant.describe())) return take_without_queue(applicant);
  Turn turn(applicant, Audience::everyone, deadline, report);
  auto success = turn.run();
  if (success && success->lease) return std::move(*success->lease);
  return std::move(turn).last_seen();
}

Rehearsal rehearse(Applicant& applicant) {
  Turn turn(applicant, Audience::nobody, sys::Clock::now(), {});
  const bool would_start = turn.run().has_value();
  return {would_start, std::move(turn).last_seen()};
}

Rehearsal rehearse_on(ledger::Contents contents, Applicant& applicant) {
  Publication publication(applicant.describe(), Audience::nobody);
  publication.set_use(applicant.measure_use(contents.holders, {}));
  Attempts attempts(applicant);
  while (true) {
    Look look(std::move(contents), publication.own(), applicant.rules());
    if (look.start() == nullptr || attempts.keeps_missing()) return {false, std::move(look.contents)};
    if (attempts.choose(look.input.offer_of(*look.start(), {}), {})) return {true, std::move(look.contents)};
    publication.post_anew(applicant.describe());
    publication.set_barred(attempts.barred());
    contents = std::move(look.contents);
  }
}

}  // namespace gpuden::queue
