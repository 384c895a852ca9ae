#include "ledger/runner_names.hpp"

#include "ledger/names.hpp"
#include "sys/error.hpp"

namespace gpuden::ledger {

RunnerNames::RunnerNames(const std::string& id, ControlHandler handler)
    : id_(id), name_(bind_name(runner_name(id))) {
  if (!name_) throw sys::Error(format("job {} has not ended", id));
  listen_on(name_.get());
  visitors_.emplace(std::vector{name_.get()}).on_control(std::move(handler));
}

void RunnerNames::serve() {
  if (visitors_) visitors_->serve();
}

void RunnerNames::show_as_sweep(const JobInfo& info) {
  record_ = post_sweep({.info = info, .start = sys::Clock::now()});
}

void RunnerNames::show(const SweepCounts& counts) {
  if (record_.empty() || std::exchange(shown_, counts) == counts) return;
  counts_ = post_counts(id_, counts);
}

void RunnerNames::drop_all_but_name() {
  visitors_.reset();
  record_.clear();
  counts_.reset();
}

Contact contact_runner(std::string_view id) { return contact(runner_name(id)); }

std::optional<sys::Process> find_living_runner(const Contact& runner) {
  auto process = sys::find_process(runner.owner().pid.value_or(0));
  return process && !process->zombie ? process : std::nullopt;
}

}  // namespace gpuden::ledger
