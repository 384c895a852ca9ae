#include "queue/policy_input.hpp"

#include "ledger/names.hpp"

namespace gpuden::queue {

using grant::Pool;

PolicyInput::PolicyInput(const ledger::Contents& contents, const SiteRules& rules) {
  state_.now = contents.now;
  state_.gpus_per_user = rules.gpus_per_user;
  state_.gpus_of_user = rules.gpus_of_user;
  state_.protected_time = rules.protected_time;
  for (const auto& [key, time] : rules.next_drains) {
    const policy::GpuId gpu = find_gpu(Pool(), key);
    state_.gpus[gpu].next_drain = time;
  }
  for (const auto& key : rules.drained) {
    const policy::GpuId gpu = find_gpu(Pool(), key);
    state_.gpus[gpu].is_drained = true;
  }
  for (const auto& booking : contents.bookings) add_booking(booking);
  for (const auto& holder : contents.holders) {
    if (holder.job.info.is_reservation) add_reservation(holder);
  }
  for (const auto& holder : contents.holders) {
    if (!holder.job.info.is_reservation) add_tenant(holder);
  }
  for (const auto& waiter : contents.waiters) add_waiter(waiter);
  for (const auto& [user, use] : newest_use(contents)) state_.recent_use[user] = use.at(contents.now);
}

policy::GpuId PolicyInput::find_gpu(const Pool& pool, const std::string& key) {
  const auto [found, is_new] = gpu_ids_.try_emplace({pool, key}, gpus_.size());
  if (is_new) {
    state_.gpus.push_back({.counts_to_limit = pool.is(Pool::Kind::host)});
    gpus_.push_back({.key = key});
  }
  return found->second;
}

policy::CpuId PolicyInput::find_cpu(const Pool& pool, int number) {
  const auto [found, is_new] = cpu_ids_.try_emplace({pool, number}, cpus_.size());
  if (is_new) {
    state_.cpus.emplace_back();
    cpus_.push_back(number);
  }
  return found->second;
}

void PolicyInput::add_reservation(const ledger::Holder& holder) {
  const ledger::RunningJob& job = holder.job;
  for (const auto& key : job.gpus) {
    const policy::GpuId gpu = find_gpu(job.info.gpu_pool, key);
    state_.gpus[gpu].reservation = {holder.user(), job.end().value_or(job.start), job.info.id};
    gpus_[gpu].reserved_key = ledger::reserved_key(job.info.id, key);
  }
}

void PolicyInput::add_booking(const ledger::Holder& booking) {
  const ledger::RunningJob& job = booking.job;
  for (const auto& key : job.gpus) {
    const policy::GpuId gpu = find_gpu(job.info.gpu_pool, key);
    state_.gpus[gpu].bookings.push_back(
        {booking.user(), job.start, job.end().value_or(job.start), job.info.id});
  }
}

policy::Term PolicyInput::term_of(const ledger::RunningJob& job) {
  policy::Term term{.user = job.info.user,
                    .start = job.start,
                    .end = job.start + job.info.terms.longest_stay().value_or(sys::Duration{}),
                    .promise = job.promise};
  for (const auto& key : job.gpus) term.gpus.push_back(find_gpu(job.info.gpu_pool, key));
  for (const int number : job.cpus) term.cpus.push_back(find_cpu(job.info.cpu_pool, number));
  return term;
}

void PolicyInput::add_tenant(const ledger::Holder& holder) {
  const ledger::RunningJob& job = holder.job;
  policy::Tenant alone{.user = holder.user(), .id = job.info.id};
  if (!holder.is_anonymous()) alone.start = job.start;
  if (job.info.is_resumable)
    alone.resumable = {job.info.terms.grace_or_usual(), job.borrowed_with, holder.is_leaving};
  if (const auto stay = job.info.terms.longest_stay()) alone.end = job.start + *stay;
  for (const auto& key : job.gpus) {
    const policy::GpuId gpu = find_gpu(job.info.gpu_pool, key);
    // Nobody can join the sharers of a reservation that has ended.
    const bool can_be_joined = job.key_of(key) == gpus_[gpu].reserved_key.value_or(key);
    policy::Tenant& tenant = state_.gpus[gpu].tenants.emplace_back(alone);
    if (can_be_joined) tenant.share = job.info.share;
    gpus_[gpu].declared += tenant.share.value_or(0);
    // Runs outside a scheduler keep off the GPUs of its jobs.
    if (job.info.gpu_pool.is(Pool::Kind::grant)) {
      const policy::GpuId on_host = find_gpu(Pool(), key);
      state_.gpus[on_host].tenants.push_back(alone);
    }
  }
  for (const int number : job.cpus) {
    const policy::CpuId cpu = find_cpu(job.info.cpu_pool, number);
    state_.cpus[cpu].tenant = alone;
  }
}

void PolicyInput::add_waiter(const ledger::Waiter& waiter) {
  const ledger::WaitingJob& job = waiter.job;
  const Pool& pool = job.info.gpu_pool;
  policy::Demand demand{.gpu_count = job.gpu_count,
                        .share = job.info.share,
                        .cpu_count = job.cpu_count,
                        .time_limit = job.info.terms.longest_stay(),
                        .is_reservation = job.info.is_reservation || job.info.follows,
                        .is_booked = job.is_booked,
                        .may_use_reservations = job.may_use_reservations,
                        .named_reservation = job.named_reservation,
                        .is_under_limit = job.is_under_limit};
  if (job.info.is_resumable) demand.grace_to_stop = job.info.terms.grace_or_usual();
  for (const auto& gpu : job.gpus)
    demand.candidates.push_back({find_gpu(pool, gpu.key), gpu.model, gpu.capacity});
  for (const int number : job.cpus) demand.cpus.push_back(find_cpu(job.info.cpu_pool, number));

  // A stopped job would not say when the GPU has come free.
  if (!waiter.is_stopped) {
    for (const auto& key : waiter.barred) {
      const policy::GpuId gpu = find_gpu(pool, key);
      state_.gpus[gpu].is_barred = true;
      state_.gpus[gpu].barred_by = state_.waiters.size();
    }
  }
  state_.waiters.push_back({.id = job.info.id,
                            .user = waiter.user(),
                            .ticket = job.ticket,
                            .pool = pools_.try_emplace(pool, pools_.size()).first->second,
                            .demand = std::move(demand),
                            .order = job.order,
                            .is_stopped = waiter.is_stopped,
                            .is_held = job.is_held,
                            .gives_up = job.gives_up});
}

void PolicyInput::note_outside_use(const ledger::LeaseId& gpu) {
  const policy::GpuId id = find_gpu(gpu.first, gpu.second);
  state_.gpus[id].is_barred = true;
}

void PolicyInput::note_memory_use(const std::string& sharer, config::Bytes used) {
  for (policy::Gpu& gpu : state_.gpus) {
    for (policy::Tenant& tenant : gpu.tenants) {
      if (tenant.id == sharer && tenant.share) tenant.share = std::max(*tenant.share, used);
    }
  }
}

Offer PolicyInput::offer_of(const policy::Start& start, sys::Time ticket) const {
  Offer offer{.promise = start.promise};
  if (start.borrows) offer.borrowed_with = ticket;
  for (const policy::GpuId gpu : start.offered_gpus) offer.gpus.push_back(gpus_[gpu]);
  for (const policy::CpuId cpu : start.offered_cpus) offer.cpus.push_back(cpus_[cpu]);
  return offer;
}

std::map<uid_t, policy::RecentUse> newest_use(const ledger::Contents& contents) {
  std::map<uid_t, policy::RecentUse> newest;
  const auto note = [&](const auto& job) {
    const auto user = job.user();
    if (!user || !job.use) return;
    policy::RecentUse& known = newest.try_emplace(*user, *job.use).first->second;
    if (known.as_of < job.use->as_of) known = *job.use;
  };
  std::ranges::for_each(contents.waiters, note);
  std::ranges::for_each(contents.holders, note);
  return newest;
}

}  // namespace gpuden::queue
