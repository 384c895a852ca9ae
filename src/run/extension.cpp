#include "run/extension.hpp"

#include "config/calendar.hpp"
#include "plan/time_limits.hpp"
#include "state/status_reading.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::run {
namespace {

void check_site_limits(const state::Observation& seen, const ledger::RunningJob& job, sys::Duration limit) {
  const ledger::JobInfo& info = job.info;
  const bool holds_something = !job.gpus.empty() || !job.cpus.empty();
  if (!holds_something || !info.batch_key.empty() || info.gpu_pool.outer_job()) return;
  config::Settings settings = seen.settings;
  settings.user = info.user.value_or(settings.user);
  plan::check_length(limit, info.is_reservation ? plan::Leaseholder::reservation : plan::Leaseholder::job,
                     settings);
  const auto gpus = state::from_ledger_keys(seen.host, job.gpus);
  if (!plan::is_short(limit, settings) && sys::overlap(gpus, plan::find_short_gpus(seen.host, settings)))
    throw sys::Error("its GPU is " + plan::describe_short_gpus(settings));
}

}  // namespace

void check_extension(const state::Observation& seen, const ledger::RunningJob& job, sys::Duration limit) {
  check_site_limits(seen, job, limit);
  ledger::Contents contents = ledger::read_contents({.detail = ledger::Detail::for_queue});
  std::erase_if(contents.bookings,
                [&](const ledger::Holder& each) { return each.job.info.id == job.info.id; });
  queue::PolicyInput input(contents, state::site_rules(seen));
  const sys::Time present_end = input.term_of(job).end;
  ledger::RunningJob longer = job;
  longer.info.terms.limit = limit;
  const policy::Term term = input.term_of(longer);

  const auto refuse = [&](const std::string& obstacle, sys::Time time) {
    const sys::Duration room = time - present_end;
    throw sys::Error(obstacle + config::format_time(sys::to_date(time)),
                     room >= 1s ? format("it can have {} more", config::format_duration(room)) : "");
  };
  if (const auto booking = policy::find_clash(input.state(), term))
    refuse(format("that would run into {}'s booking for ",
                  booking->owner ? sys::user_name(*booking->owner) : "someone"),
           booking->start);
  if (const auto drain = policy::find_drain_in(input.state(), term))
    refuse("that would run into the drain of ", *drain);
  if (term.promise && policy::breaks_promise(input.state(), term))
    refuse(format("job {} has borrowed from a job that still waits, on the promise to end by ", job.info.id),
           *term.promise);
}

hold::LimitCheck make_limit_check(const state::Observation& seen, const ledger::RunningJob& job) {
  return [&seen, &job](sys::Duration limit) {
    state::Observation now = seen;
    // Only the site's files, since the holder must not wait for a home's file server.
    now.settings = config::load_settings({});
    check_extension(now, job, limit);
  };
}

}  // namespace gpuden::run
