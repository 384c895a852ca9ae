#include "hold/time_limit.hpp"

#include "ledger/listing.hpp"
#include "sys/error.hpp"

namespace gpuden::hold {

ledger::Reply TimeLimit::extend(sys::Duration more) {
  constexpr sys::Duration kLongest = std::chrono::days(3650);
  if (!length_) return ledger::Reply::refusal("it has no time limit");
  if (sys::passed(end())) return ledger::Reply::refusal("its time is up");
  if (*length_ + more > kLongest) return ledger::Reply::refusal("that is longer than the limit of ten years");
  try {
    if (check_) check_(*length_ + more);
    lengthen_to(*length_ + more);
  } catch (const sys::Error& error) {
    return ledger::Reply::refusal(error.what());
  }
  return {};
}

ledger::Reply TimeLimit::obey(const ledger::ControlMessage& message) {
  return message.kind == ledger::ControlMessage::Kind::extend ? extend(sys::Duration(message.amount))
                                                              : ledger::Reply{};
}

void TimeLimit::lengthen_to(sys::Duration length) {
  published_.push_back(ledger::post_extension(job_id_, length));
  if (published_.size() > 2) published_.erase(published_.begin());
  length_ = length;
}

}  // namespace gpuden::hold
