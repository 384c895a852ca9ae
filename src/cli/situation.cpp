#include "cli/situation.hpp"

#include "grant/cuda_mask.hpp"
#include "host/survey.hpp"
#include "ledger/census.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {

Situation observe_host(host::Machine& machine) {
  Situation situation{.machine = machine, .environment = sys::current_environment()};
  situation.settings = config::load_settings(situation.environment);
  situation.host = host::survey(machine, situation.environment);
  return situation;
}

void observe_grant(Situation& situation) {
  grant::Grant& grant = situation.grant;
  if (const auto outer = ledger::find_outer_job(situation.environment)) {
    grant.gpu_scope = outer->id;
    grant.cpu_scope = outer->cpus.empty() ? outer->cpu_scope : outer->id;
    grant.limits.push_back(
        {from_ledger_keys(situation.host, outer->gpus), "the lease of the outer job " + outer->id});
    grant.gpu_count = static_cast<int>(outer->gpus.size());
    grant.outer_threads = outer->threads;
  }
}

void observe_mask(Situation& situation) {
  if (auto mask = grant::read_cuda_mask(situation.machine, situation.host, situation.environment)) {
    situation.grant.limits.push_back(std::move(*mask));
  }
}

std::vector<std::string> ledger_keys(const host::Host& host, const std::vector<host::GpuIndex>& gpus) {
  std::vector<std::string> keys;
  keys.reserve(gpus.size());
  for (const auto index : gpus) keys.push_back(host.at(index).pci.text());
  return keys;
}

std::vector<host::GpuIndex> from_ledger_keys(const host::Host& host, const std::vector<std::string>& keys) {
  std::vector<host::GpuIndex> gpus;
  for (const auto& gpu : host.gpus) {
    if (sys::contains(keys, gpu.pci.text())) gpus.push_back(gpu.index);
  }
  return gpus;
}

}  // namespace gpuden::cli
