#include "queue/publication.hpp"

#include "sys/text.hpp"

namespace gpuden::queue {

Publication::Publication(ledger::WaitingJob job, Audience audience)
    : audience_(audience), own_{std::move(job)} {
  if (own_.job.ticket == sys::Time{}) own_.job.ticket = sys::Clock::now();
  post();
}

// The old visitors are hung up on last, so that they find the new record, and do not pass us.
void Publication::post() {
  if (audience_ == Audience::nobody) return;
  record_.clear();
  record_ = ledger::post(own_.job);
  visitors_ = ledger::Visitors({record_[0].get()});
  visitors_->on_control([this](const ledger::ControlMessage& message) { return hear(message); });
}

ledger::Reply Publication::hear(const ledger::ControlMessage& message) {
  if (answer_ == ledger::Answer::deciding || !control_handler_) return {ledger::Reply::Kind::later};
  ledger::Reply reply = control_handler_(message);
  if (reply.kind == ledger::Reply::Kind::done) {
    requests_.look_again = true;
    answer_ = ledger::Answer::deciding;
  }
  return reply;
}

void Publication::post_anew(ledger::WaitingJob job, sys::Deadline ticket) {
  job.ticket = ticket.value_or(own_.job.ticket);
  own_.job = std::move(job);
  post();
}

void Publication::set_use(policy::RecentUse use) {
  // As the others will read it, so that all put the queue in the same order.
  use = ledger::as_posted(use);
  if (use == own_.use) return;
  own_.use = use;
  if (audience_ == Audience::everyone) use_ = ledger::post_use(own_.job.info.id, use);
}

void Publication::set_barred(Strings gpus) {
  own_.barred = std::move(gpus);
  if (audience_ == Audience::nobody) return;
  std::erase_if(barred_, [&](const auto& entry) { return !sys::contains(own_.barred, entry.first); });
  for (const auto& gpu : own_.barred) {
    if (!barred_.contains(gpu)) barred_[gpu] = ledger::post_barred(own_.job.info.id, gpu);
  }
}

void Publication::serve() {
  if (!visitors_) return;
  // A newcomer is admitted in one round, and heard in the next.
  for (int round = 0; round < 2; ++round) {
    const std::string asked = visitors_->serve(answer_);
    if (sys::contains(asked, static_cast<char>(ledger::Question::note_change))) requests_.note_change = true;
    if (!sys::contains(asked, static_cast<char>(ledger::Question::look_again))) continue;
    requests_.look_again = true;
    answer_ = ledger::Answer::deciding;
  }
}

}  // namespace gpuden::queue
