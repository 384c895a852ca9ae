#include "ledger/line.hpp"

#include <set>

#include "ledger/board.hpp"
#include "ledger/names.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {

bool Precedence::matters() const { return cpus_to_leave > 0 || sys::contains(gpus, true); }

Precedence precedence(const Record& earlier, const Record& later) {
  Precedence claim{.gpus = std::vector<bool>(later.gpus.size())};
  if (earlier.gpu_scope != later.gpu_scope) return claim;
  for (std::size_t i = 0; i < later.gpus.size(); ++i)
    claim.gpus[i] = sys::contains(earlier.gpus, later.gpus[i]);
  const auto shared =
      std::find_first_of(later.cpus.begin(), later.cpus.end(), earlier.cpus.begin(), earlier.cpus.end());
  // A job that also waits for GPUs needs only its count left over; claiming every CPU would idle other GPUs.
  if (shared != later.cpus.end()) {
    claim.cpus_to_leave = earlier.gpu_count > 0 ? earlier.cpu_count : static_cast<int>(later.cpus.size());
  }
  return claim;
}

Line::Line(const Record& waiting) : gpu_count_(waiting.gpus.size()) {
  for_each_posted([&](Posted posted) {
    saw_reservation_ = saw_reservation_ || posted.record.reserved_for;
    if (posted.record.running || !comes_before(posted.record, waiting)) return;
    Precedence claim = precedence(posted.record, waiting);
    if (!claim.matters()) return;
    const Record& other = posted.record;
    const auto reserved =
        other.reserved_for
            ? 0
            : static_cast<int>(std::count_if(other.gpus.begin(), other.gpus.end(), is_reserved_key));
    entries_.push_back(
        {.job = Predecessor(std::move(posted.name)),
         .claim = std::move(claim),
         .ticket = other.since,
         .limited_user = other.limited_user == waiting.limited_user ? std::nullopt : other.limited_user,
         .gpus_needed = other.gpu_count > reserved ? other.gpu_count - reserved : other.gpu_count});
  });
  std::sort(entries_.begin(), entries_.end(),
            [](const Entry& left, const Entry& right) { return left.ticket < right.ticket; });
}

void Line::hear_answers() {
  bool newly_silent = false;
  for (auto& entry : entries_) {
    const bool was_silent = entry.job.silent();
    entry.job.listen();
    newly_silent = newly_silent || (entry.job.silent() && !was_silent);
  }
  // Jobs are often stopped together. Asking many at once keeps their delays from adding up.
  constexpr std::size_t kMostAtOnce = 256;
  std::size_t asked = 0;
  for (auto entry = entries_.rbegin(); newly_silent && entry != entries_.rend() && asked < kMostAtOnce;
       ++entry) {
    if (entry->job.silent()) continue;
    entry->job.ask();
    ++asked;
  }
}

// A user's jobs start in order, so those behind one that is at the limit wait on the limit too.
void Line::mark_those_at_their_limit(const std::function<int(uid_t)>& room) {
  std::set<uid_t> at_limit;
  for (auto& entry : entries_) {
    if (!entry.limited_user) continue;
    const uid_t user = *entry.limited_user;
    if (!at_limit.contains(user) && entry.gpus_needed > room(user) && entry.job.reach())
      at_limit.insert(user);
    entry.at_limit = at_limit.contains(user);
  }
}

Line::Claims Line::review(const std::function<int(uid_t)>& room) {
  hear_answers();
  mark_those_at_their_limit(room);
  // Jobs mostly leave from the front, so this keeps our place current at little cost.
  for (auto& entry : entries_) {
    if (entry.job.reach() && !entry.job.silent()) break;
  }
  Claims claims{.gpus = std::vector<bool>(gpu_count_), .rivals = std::vector<int>(gpu_count_)};
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const Precedence& claim = entry->claim;
    bool claims_more = claim.cpus_to_leave > claims.cpus_to_leave;
    for (std::size_t i = 0; i < gpu_count_; ++i)
      claims_more = claims_more || (claim.gpus[i] && !claims.gpus[i]);
    entry->watched = claims_more && !entry->at_limit && entry->job.reach() && !entry->job.silent();
    if (!entry->watched) entry->job.let_go();
    if (entry->job.gone() || entry->job.silent() || entry->at_limit) continue;
    for (std::size_t i = 0; i < gpu_count_; ++i) {
      claims.gpus[i] = claims.gpus[i] || claim.gpus[i];
      claims.rivals[i] += claim.gpus[i] ? 1 : 0;
    }
    claims.cpus_to_leave = std::max(claims.cpus_to_leave, claim.cpus_to_leave);
    claims.stuck = claims.stuck && (!entry->watched || entry->job.cannot_start());
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.job.gone(); });
  return claims;
}

void Line::ask() {
  for (auto& entry : entries_) {
    if (entry.watched) entry.job.ask();
  }
}

sys::Deadline Line::answer_due() const {
  sys::Deadline due;
  for (const auto& entry : entries_) due = sys::earliest(due, entry.job.answer_due());
  return due;
}

void Line::add_descriptors(std::vector<pollfd>& fds) const {
  for (const auto& entry : entries_) {
    if (entry.job.fd() >= 0) fds.push_back(sys::readable(entry.job.fd()));
  }
}

}  // namespace gpuden::ledger
