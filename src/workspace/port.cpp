#include "workspace/port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "ledger/names.hpp"
#include "ledger/socket.hpp"

namespace gpuden::workspace {
namespace {

// Below PyTorch's default, 29500, and below the range that the kernel hands out by itself.
constexpr std::uint16_t kFirstPort = 28000;
constexpr std::uint16_t kLastPort = 29399;

// torch.distributed reads the first, and torchrun only the second. The third marks them as ours.
constexpr std::array kVariables{"MASTER_PORT", "PET_MASTER_PORT", "GPUDEN_PORT"};

bool is_unused(std::uint16_t port) {
  const sys::Fd trial(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  return bind(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno != EADDRINUSE;
}

}  // namespace

sys::Fd plan_port(plan::Plan& plan, Peers peers, const sys::Environment& caller) {
  const auto outer_jobs = sys::lookup_filled(caller, "GPUDEN_PORT");
  const auto is_users = [&](const char* name) {
    const auto value = sys::lookup_filled(caller, name);
    return value && value != outer_jobs;
  };
  const bool user_has_chosen = std::ranges::any_of(kVariables, is_users);
  if (user_has_chosen || peers == Peers::on_other_hosts) {
    for (const char* name : kVariables) {
      if (outer_jobs && !is_users(name)) plan.unset.emplace_back(name);
    }
  }
  if (user_has_chosen || peers != Peers::within_job) return {};

  for (std::uint16_t port = kFirstPort; port <= kLastPort; ++port) {
    sys::Fd claim = ledger::bind_name(ledger::port_name(port));
    if (!claim || !is_unused(port)) continue;
    for (const char* name : kVariables) plan.variables[name] = std::to_string(port);
    return claim;
  }
  plan.notices.emplace_back("MASTER_PORT is not set, since no port is free");
  return {};
}

}  // namespace gpuden::workspace
