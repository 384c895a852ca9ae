#include "run/entering.hpp"

#include <unistd.h>

#include "guard/client.hpp"
#include "ledger/contents.hpp"
#include "ledger/find.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::run {
namespace {

std::optional<ledger::Holder> find_lease(const std::string& id) {
  const ledger::Contents contents = ledger::read_contents({.detail = ledger::Detail::for_queue});
  for (const auto* list : {&contents.bookings, &contents.holders}) {
    for (const ledger::Holder& holder : *list) {
      if (holder.job.info.id == id) return holder;
    }
  }
  return std::nullopt;
}

sys::Error does_not_run(const std::string& id) {
  return sys::Error(format("{} is no running job, reservation or booking", id),
                    "`gpuden status` lists those; for a sweep, name one of its commands, as ID.LINE");
}

}  // namespace

void enter(JobSpec& spec, const std::string& id) {
  const ledger::Contact running = ledger::contact_running_job(id);
  const auto lease = find_lease(id);
  if (!lease && !running.held) throw does_not_run(id);
  if ((lease ? lease->user() : running.owner().uid) != geteuid())
    throw sys::Error(format("{} is another user's", id));
  if (lease && lease->job.info.is_reservation) {
    spec.reservation = id;
  } else {
    spec.visited = id;
  }
}

void check_fits_reservation(const ledger::WaitingJob& job) {
  const auto lease = job.named_reservation ? find_lease(*job.named_reservation) : std::nullopt;
  if (!lease) return;
  const auto suitable = std::ranges::count_if(
      job.gpus, [&](const ledger::WantedGpu& gpu) { return sys::contains(lease->job.gpus, gpu.key); });
  if (suitable >= job.gpu_count) return;
  throw sys::Error(format("asked for {}, but {} has {} that it could use", sys::counted(job.gpu_count, "GPU"),
                          lease->job.info.id, suitable),
                   "", sys::Error::Kind::impossible);
}

void prepare_visit(state::Observation& seen, JobSpec& spec) {
  const std::string id = spec.visited.value_or("");
  const auto job = ledger::find_running_job(id);
  if (!job) throw does_not_run(id);
  if (spec.per_rank || spec.request.cpu_count)
    throw sys::usage_error("a visit takes neither --per-rank nor -c");
  seen.grant = state::grant_of_lease(seen.host, *job, {});
  seen.grant.gpu_pool = grant::Pool::of_rank(id, getpid());
  seen.grant.mask_role = grant::MaskRole::superseded;
  spec.fence = spec.fence.value_or(config::FenceMode::off);
}

sys::Fd begin_visit(const state::Observation& seen, const std::string& id) {
  ledger::Contact job = ledger::contact_running_job(id);
  if (!job.connection) throw does_not_run(id);
  const auto keeper = ledger::find_keeper(job.owner().pid.value_or(0));
  if (seen.host.is_guarded && keeper)
    guard::ask({.kind = guard::Request::Kind::visit, .visited = *keeper}, {});
  return std::move(job.connection);
}

}  // namespace gpuden::run
