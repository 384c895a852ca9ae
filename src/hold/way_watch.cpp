#include "hold/way_watch.hpp"

#include "ledger/listing.hpp"

namespace gpuden::hold {

sys::Deadline WayWatch::next() const {
  if (!probe_ || sampler_.pid() || leaving_) return std::nullopt;
  return next_look_;
}

std::optional<std::string> WayWatch::advance() {
  if (sys::passed(next())) {
    last_look_ = sys::Clock::now();
    // Its user's use changes, and so may the settings, without anyone's telling.
    next_look_ = last_look_ + 1min;
    sampler_.start("way:" + job_id_, probe_);
  }
  const auto report = sampler_.is_done() ? sampler_.finish<WayReport>() : std::nullopt;
  if (!report) return std::nullopt;

  use_ = ledger::post_use(job_id_, report->use);
  next_look_ = std::min(next_look_, report->next_look.value_or(next_look_));
  if (report->gives_way_to[0] == 0) return std::nullopt;
  leaving_ = ledger::post_leaving(job_id_);
  return report->gives_way_to.data();
}

}  // namespace gpuden::hold
