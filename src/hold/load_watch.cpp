#include "hold/load_watch.hpp"

#include "config/units.hpp"
#include "sys/format.hpp"

namespace gpuden::hold {
namespace {

std::optional<Complaint> complain(const policy::Idleness& idleness, policy::Idleness::Step step,
                                  const std::string& id) {
  if (step == policy::Idleness::Step::none) return std::nullopt;
  const std::string fault = format("idle for over {} while others waited, which is this host's idle_limit",
                                   config::format_duration(idleness.limit()));
  if (step == policy::Idleness::Step::end) return Complaint{Complaint::Kind::idle, true, fault};
  return Complaint{Complaint::Kind::idle, false,
                   format("{} has been {}; it will be ended in {} unless it uses a GPU", id, fault,
                          config::format_duration(idleness.warning_period()))};
}

std::optional<Complaint> complain(const policy::LoadSample& sample, policy::Crowding::Step step,
                                  const std::string& id) {
  if (step == policy::Crowding::Step::none) return std::nullopt;
  const std::string fault = format("{} of GPU memory, more than its --share, and took another sharer's room",
                                   config::format_size(sample.gpu_memory.value_or(0)));
  if (step == policy::Crowding::Step::end)
    return Complaint{Complaint::Kind::crowding, true, "it used " + fault};
  return Complaint{Complaint::Kind::crowding, false,
                   format("{} has used {}; it will be ended in {} unless it gives that back", id, fault,
                          config::format_duration(policy::Crowding::kWarningPeriod))};
}

}  // namespace

sys::Deadline LoadWatch::next() const {
  if (!probe_.sample || sampler_.pid()) return std::nullopt;
  const sys::Time usual = std::max(idleness_.next_sample(), rest_until_);
  return crowding_.has_warned() ? std::min(usual, asked_at_ + policy::Crowding::kWarningPeriod / 6) : usual;
}

std::optional<Complaint> LoadWatch::note(const std::optional<policy::LoadSample>& taken) {
  // A sample that fails is one of unknown load.
  const policy::LoadSample sample = taken.value_or(policy::LoadSample{.limit = probe_.idle_limit});
  const sys::Time now = sys::Clock::now();
  auto of_idleness = complain(idleness_, idleness_.note(now, sample), job_id_);
  auto of_crowding = complain(sample, crowding_.note(now, sample.crowds_out), job_id_);
  return of_crowding ? of_crowding : of_idleness;
}

std::optional<Complaint> LoadWatch::advance() {
  if (sys::passed(next())) {
    asked_at_ = sys::Clock::now();
    return sampler_.start("load:" + job_id_, probe_.sample) ? std::nullopt : note(std::nullopt);
  }
  if (!sampler_.is_done()) return std::nullopt;
  // Without persistence mode, each question starts every idle GPU, and holds up the jobs' own calls
  // meanwhile.
  if (sys::passed(asked_at_ + 2s)) rest_until_ = sys::from_now(3min);
  return note(sampler_.finish<policy::LoadSample>());
}

}  // namespace gpuden::hold
