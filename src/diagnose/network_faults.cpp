#include "diagnose/fault.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// The numbers after "port" or an address's colon.
Strings ports_in(std::string_view clue) {
  const std::string text = sys::replace_all(sys::replace_all(sys::lower(clue), "port: ", ":"), "port ", ":");
  Strings ports;
  for (const auto part : sys::split(text, ':')) {
    const auto digits = part.substr(0, part.find_first_not_of("0123456789"));
    if (sys::to_number<std::uint16_t>(digits) >= 1024) ports.emplace_back(digits);
  }
  return ports;
}

Verdict check_port(const Scene& scene) {
  const auto chosen = scene.variable("MASTER_PORT");
  Strings ports = ports_in(scene.clue);
  if (ports.empty()) ports.push_back(chosen.value_or("29500"));
  for (const std::string& port : ports) {
    if (scene.machine.ask(host::Probe::listeners, port) != "1") continue;
    const std::string_view role =
        port == chosen ? ", the MASTER_PORT" : (port == "29500" ? ", PyTorch's default" : "");
    return Sighting{port == chosen ? Severity::warning : Severity::note,
                    "",
                    {format("a program listens on port {}{}", port, role)}};
  }
  return std::nullopt;
}

// NCCL takes a list of the starts of names. After "=" they are whole names, and after "^" those to leave out.
bool selects_any(std::string_view setting, const Strings& names) {
  const bool excludes = setting.starts_with('^');
  if (excludes) setting.remove_prefix(1);
  const bool is_exact = setting.starts_with('=');
  if (is_exact) setting.remove_prefix(1);
  return std::ranges::any_of(names, [&](const std::string& name) {
    const bool is_listed = std::ranges::any_of(sys::split(setting, ','), [&](std::string_view entry) {
      entry = entry.substr(0, entry.find(':'));
      return is_exact ? name == entry : name.starts_with(entry);
    });
    return is_listed != excludes;
  });
}

Verdict check_interfaces(const Scene& scene) {
  Strings evidence;
  for (const auto& [variable, folder] :
       {std::pair{"NCCL_SOCKET_IFNAME", "/sys/class/net"}, {"NCCL_IB_HCA", "/sys/class/infiniband"}}) {
    const auto setting = scene.variable(variable);
    auto names = setting ? scene.machine.list(folder) : Strings();
    if (!setting || names.empty() || selects_any(*setting, names)) continue;
    std::ranges::sort(names);
    evidence.push_back(format("{}='{}' selects none of {}", variable, *setting, sys::join(names, ", ")));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::error, "", evidence};
}

Verdict check_route(const Scene& scene) {
  // Whoever sits at a machine without a network knows that.
  const bool may_surprise = !scene.clue.empty() || !scene.grant.key.empty();
  if (!may_surprise || scene.machine.ask(host::Probe::route, "") != "0") return std::nullopt;
  return Sighting{Severity::note, "", {"there is no default route, and https_proxy is not set"}};
}

}  // namespace

std::vector<Fault> network_faults() {
  return {
      {"port-in-use", "another process has the port",
       "`ss -ltnp` shows a listener on it: a neighbour, a leftover, or another copy of the job. PyTorch's "
       "default is 29500.",
       "Start the job with `gpuden run`, which gives it a port of its own, and take fixed ports out of its "
       "script. End "
       "your own leftovers by pid.",
       "Install `gpuden site hook`, or give each job a range of ports.", check_port},
      {"nccl-network", "the job's ranks cannot reach each other over the network",
       "With NCCL_DEBUG=INFO, the log names an interface that is absent, is a container's bridge, or cannot "
       "be reached "
       "from the other node.",
       "Set NCCL_SOCKET_IFNAME and NCCL_IB_HCA, and check MASTER_ADDR. NCCL_IB_DISABLE=1 tells whether "
       "InfiniBand is at "
       "fault.",
       "Put the site's interfaces in /etc/nccl.conf, and open all ports between compute nodes.",
       check_interfaces},
      {"no-internet", "the job cannot reach the internet",
       "The same download works on the login node. The job has no default route or no proxy.",
       "Download beforehand, and run with HF_HUB_OFFLINE=1 or WANDB_MODE=offline. Or set the site's "
       "https_proxy.",
       "Provide a proxy or a mirror, and say so in the site's manual.", check_route},
  };
}

}  // namespace gpuden::diagnose
