#include "queue/attempts.hpp"

#include "policy/holdings.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {
namespace {

// A name that is bound without a listener is mostly a lease in the making, which takes microseconds.
constexpr int kBriefMisses = 7;

int count_held(const ledger::Contents& contents, std::optional<uid_t> user) {
  return policy::count_held(PolicyInput(contents, {}).state().gpus, user);
}

// Two jobs of one user can each be offered the last GPU that the limit allows, if one's listing has skipped
// the other. So each counts again with its lease in hand: at least one of them then counts the other, and
// lets go.
bool has_exceeded(const Limit& limit, const ledger::RunningJob& job) {
  ledger::Contents contents =
      ledger::read_contents({.gpus = limit.gpus, .detail = ledger::Detail::for_queue});
  contents.waiters.clear();
  const int with_it = count_held(contents, job.info.user);
  std::erase_if(contents.holders,
                [&](const ledger::Holder& each) { return each.job.info.id == job.info.id; });
  const bool has_added = with_it > count_held(contents, job.info.user);
  return has_added && with_it > limit.gpus_per_user;
}

config::Bytes capacity_for(const ledger::RunningJob& job, const ledger::WaitingJob& wish) {
  for (const auto& gpu : wish.gpus) {
    if (sys::contains(job.gpus, gpu.key)) return gpu.capacity.value_or(0);
  }
  return 0;
}

}  // namespace

std::variant<ledger::Lease, ledger::Miss> take_within_limit(const ledger::RunningJob& job,
                                                            config::Bytes capacity,
                                                            const std::optional<Limit>& limit,
                                                            const sys::Chore& meanwhile) {
  auto taken = ledger::Lease::take(job, capacity, meanwhile);
  if (std::holds_alternative<ledger::Lease>(taken) && limit && has_exceeded(*limit, job))
    return ledger::Miss{};
  return taken;
}

std::optional<ledger::RunningJob> Attempts::choose(const Offer& offer, const sys::Chore& meanwhile) {
  Choice choice = applicant_.choose(offer, meanwhile);
  if (!choice.job && choice.in_use.empty() && choice.crowded.empty()) ++misses_;
  refused_.insert(choice.crowded.begin(), choice.crowded.end());
  sys::append(in_use_, choice.in_use);
  return std::move(choice.job);
}

std::optional<ledger::Lease> Attempts::take(const ledger::RunningJob& job, const ledger::WaitingJob& wish,
                                            const sys::Chore& meanwhile) {
  const auto limit = wish.is_under_limit ? applicant_.limit() : std::nullopt;
  auto taken = take_within_limit(job, capacity_for(job, wish), limit, meanwhile);
  if (auto* lease = std::get_if<ledger::Lease>(&taken)) return std::move(*lease);
  const auto& miss = std::get<ledger::Miss>(taken);
  ++misses_;
  if (miss.gpu && (miss.kind == ledger::Miss::Kind::unanswered || keeps_missing()))
    refused_.insert(*miss.gpu);
  return std::nullopt;
}

bool Attempts::keeps_missing() const { return misses_ >= kBriefMisses; }

Strings Attempts::barred() const {
  std::set<std::string> all = refused_;
  all.insert(in_use_.begin(), in_use_.end());
  return {all.begin(), all.end()};
}

bool Attempts::review_bars(const sys::Chore& meanwhile) {
  const auto before = barred();
  refused_.clear();
  if (!in_use_.empty()) in_use_ = applicant_.still_in_use(in_use_, meanwhile);
  return barred() != before;
}

void Attempts::drop_needless_bars(const ledger::Contents& contents, const ledger::WaitingJob& own) {
  const auto drop = [&](const Strings& gpus) {
    std::erase_if(in_use_, [&](const std::string& gpu) { return sys::contains(gpus, gpu); });
  };
  for (const auto& holder : contents.holders) {
    if (holder.job.info.gpu_pool == own.info.gpu_pool) drop(holder.job.gpus);
  }
  for (const auto& waiter : contents.waiters) {
    const bool is_earlier_rival =
        waiter.job.info.gpu_pool == own.info.gpu_pool && waiter.job.ticket < own.ticket;
    if (is_earlier_rival && !waiter.is_stopped) drop(waiter.barred);
  }
}

}  // namespace gpuden::queue
