#pragma once

#include "ledger/visitors.hpp"
#include "queue/sleep.hpp"
#include "sys/child.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {

// All that one waiting job shows to the others, and its answers to them.
class Publication {
 public:
  enum class Audience {
    everyone,
    nobody,  // for a dry run, which must hold up no job
  };
  // Unless the job has a ticket, one is drawn now.
  Publication(ledger::WaitingJob job, Audience audience);

  [[nodiscard]] const ledger::ListedWaitingJob& own() const { return own_; }
  [[nodiscard]] bool is_public() const { return audience_ == Audience::everyone; }
  // It keeps its ticket, unless it is given another. Whoever watches it wakes, as if it had left.
  void post_anew(ledger::WaitingJob job, sys::Deadline ticket = std::nullopt);
  // The handler is called only while the job waits, and what it accepts makes the job look again.
  void on_control(ledger::ControlHandler handler) { control_handler_ = std::move(handler); }
  void set_use(policy::RecentUse use);
  void set_barred(Strings gpus);

  void set_answer(ledger::Answer answer) { answer_ = answer; }
  [[nodiscard]] int fd() const { return visitors_ ? visitors_->fd() : -1; }
  void serve();
  // Keeps the others from taking us for stopped while something is slow.
  sys::Chore chore() {
    return {.fd = fd(), .on_ready = [this] { serve(); }};
  }

  // What the visitors have asked for since the last call.
  [[nodiscard]] bool has_requests() const { return requests_.look_again || requests_.note_change; }
  Requests take_requests() { return std::exchange(requests_, {}); }

 private:
  void post();
  ledger::Reply hear(const ledger::ControlMessage& message);

  Audience audience_;
  ledger::ListedWaitingJob own_;
  ledger::Answer answer_ = ledger::Answer::deciding;
  Requests requests_;
  ledger::ControlHandler control_handler_;
  // Declared before the names, so that those whom it hangs up on find them gone.
  std::optional<ledger::Visitors> visitors_;
  std::vector<sys::Fd> record_;
  sys::Fd use_;
  std::map<std::string, sys::Fd> barred_;
};

}  // namespace gpuden::queue
