#include "ledger/lease.hpp"

#include "ledger/board.hpp"
#include "ledger/socket.hpp"
#include "sys/format.hpp"

namespace gpuden::ledger {

std::string gpu_name(std::string_view scope, std::string_view gpu) {
  return format("lease/{}/gpu/{}", scope, gpu);
}
std::string cpu_name(std::string_view scope, int cpu) { return format("lease/{}/cpu/{}", scope, cpu); }

std::optional<Lease> Lease::take(const Record& record) {
  // Everyone takes names in this order, so of two rivals one always gets all of its own.
  std::vector<std::string> names;
  for (const auto& gpu : record.gpus) names.push_back(gpu_name(record.gpu_scope, gpu));
  for (const int cpu : record.cpus) names.push_back(cpu_name(record.cpu_scope, cpu));
  Lease lease;
  for (const auto& name : names) {
    const sys::Fd& held = lease.resources_.emplace_back(bind_name(name));
    if (!held) return std::nullopt;
    listen_on(held.get());
  }
  // A scheduler's grant stands whoever else is on the GPU, but runs outside the scheduler should keep off.
  for (const auto& gpu : is_grant_scope(record.gpu_scope) ? record.gpus : std::vector<std::string>{}) {
    sys::Fd warning = bind_name(gpu_name("host", gpu));
    if (warning) listen_on(lease.resources_.emplace_back(std::move(warning)).get());
  }
  lease.record_ = post(record);
  return lease;
}

std::vector<int> Lease::listeners() const {
  std::vector<int> fds{record_.at(0).get()};
  for (const auto& fd : resources_) fds.push_back(fd.get());
  return fds;
}

std::vector<int> Lease::descriptors() const {
  std::vector<int> fds = listeners();
  for (const auto& fd : std::span(record_).subspan(1)) fds.push_back(fd.get());
  return fds;
}

void Lease::attach(std::vector<sys::Fd> descriptors) {
  std::move(descriptors.begin(), descriptors.end(), std::back_inserter(record_));
}

std::vector<sys::Fd> Lease::surrender() {
  attach(std::exchange(resources_, {}));
  waker_.reset();
  return std::move(record_);
}

void Lease::rearm_in_child() {
  waker_.reset();
  waker_ = std::make_unique<sys::Waker>();
}

void Lease::release() {
  // The record and the CPUs go first: whoever wakes for a GPU then finds nothing of this job in its way.
  record_.clear();
  while (!resources_.empty()) resources_.pop_back();
  waker_.reset();
}

}  // namespace gpuden::ledger
