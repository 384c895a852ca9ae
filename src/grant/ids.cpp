#include "grant/ids.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

std::optional<std::size_t> position_in(std::string_view id) {
  const auto digits = id.find_first_of("0123456789");
  const std::string label = sys::lower(id.substr(0, digits));
  if (digits == std::string_view::npos ||
      label.find_first_not_of("abcdefghijklmnopqrstuvwxyz_/") != std::string::npos) {
    return std::nullopt;
  }
  return sys::to_number<std::size_t>(id.substr(digits));
}

Gpus only_reachable(Gpus gpus, const host::Host& host) {
  std::erase_if(gpus, [&](auto index) { return !host.at(index).reachable; });
  return gpus;
}

Gpus matches_of(const std::string& id, const Gpus& order, const host::Host& host) {
  if (const auto position = position_in(id))
    return *position < order.size() ? Gpus{order[*position]} : Gpus{};
  Gpus matches;
  for (const auto& gpu : host.gpus) {
    const bool by_uuid = id.size() > 4 && sys::lower(gpu.uuid.value_or("")).starts_with(sys::lower(id));
    const bool by_address = sys::PciAddress::parse(id) == gpu.pci && gpu.part.empty();
    if (by_uuid || by_address || id == gpu.key() || (gpu.parent && gpu.has_uuid_prefix(id) && id.size() > 4))
      matches.push_back(gpu.index);
  }
  return matches;
}

}  // namespace

Ids split_ids(std::string_view text) {
  Ids ids;
  for (const auto part : sys::split(text, ',')) {
    for (const auto id : sys::words(part)) {
      if (!sys::contains(ids, id)) ids.emplace_back(id);
      if (ids.size() > kMostIds)
        reject_grant(std::string(text), format("it is longer than the limit of {} GPUs", kMostIds));
    }
  }
  return ids;
}

bool means_no_gpus(std::string_view text) {
  return sys::trim(text).empty() ||
         sys::contains(sys::words("-1 nodevfiles 10000 none"), sys::lower(sys::trim(text)));
}

Gpus in_pci_order(const host::Host& host) {
  Gpus all;
  for (const auto& gpu : host.gpus) {
    if (gpu.vendor == host.main_vendor() && !gpu.parent && gpu.integrated == host.gpus[0].integrated)
      all.push_back(gpu.index);
  }
  return all;
}

Gpus in_runtime_order(const host::Host& host) {
  Gpus all = in_pci_order(host);
  std::ranges::stable_sort(
      all, [&](auto left, auto right) { return host.at(left).runtime_order < host.at(right).runtime_order; });
  return all;
}

Gpus every_gpu(const host::Host& host) {
  Gpus all = host.leasable(in_pci_order(host));
  std::erase_if(all, [&](auto index) { return host.at(index).unusable_because.has_value(); });
  std::ranges::sort(all);
  return all;
}

void reject_grant(const std::string& quote, const std::string& problem, sys::Error::Kind kind) {
  constexpr std::size_t kLongestQuote = 300;
  throw sys::Error(
      format("cannot use the grant {}: {}", quote.substr(0, kLongestQuote), problem.substr(0, kLongestQuote)),
      "show this to the admin, with the output of `gpuden status` on this host", kind);
}

Gpus resolve(const Ids& ids, const Gpus& order, const host::Host& host, const std::string& quote) {
  Gpus gpus;
  for (const auto& id : ids) {
    const Gpus matches = matches_of(id, order, host);
    if (matches.size() > 1) reject_grant(quote, format("'{}' fits GPUs {}", id, host::list_indices(matches)));
    if (matches.empty()) {
      if (host.driver_problem) reject_grant(quote, host.driver_problem->text);
      reject_grant(quote, format("'{}' is none of this host's {}", id,
                                 sys::counted(in_pci_order(host).size(), "GPU")));
    }
    for (const auto index : host.leasable(matches)) {
      const host::Gpu& gpu = host.at(index);
      if (gpu.unusable_because) {
        reject_grant(quote,
                     format("'{}' is GPU {}, but {}", id, config::number(index), *gpu.unusable_because),
                     gpu.is_locked ? sys::Error::Kind::locked_gpu : sys::Error::Kind::failure);
      }
      if (!sys::contains(gpus, index)) gpus.push_back(index);
    }
  }
  std::ranges::sort(gpus);
  return gpus;
}

std::optional<Gpus> settled_by_confinement(const Ids& ids, const host::Host& host) {
  const bool numbers = std::ranges::all_of(ids, [](const auto& id) { return position_in(id).has_value(); });
  Gpus left = host.leasable(only_reachable(in_pci_order(host), host));
  if (!host.confined || !numbers || ids.size() != left.size()) return std::nullopt;
  std::ranges::sort(left);
  return left;
}

Gpus resolve_mask(const std::string& mask, const Context& context) {
  const host::Host& host = context.host;
  if (means_no_gpus(mask)) return {};
  const Ids ids = split_ids(mask);
  if (auto settled = settled_by_confinement(ids, host)) return *settled;
  return resolve(ids, host.confined ? only_reachable(in_runtime_order(host), host) : in_runtime_order(host),
                 host, format("{}='{}'", context.mask_name(), mask));
}

bool same_host(std::string_view left, std::string_view right) {
  return sys::lower(left.substr(0, left.find('.'))) == sys::lower(right.substr(0, right.find('.')));
}

bool names_other_hosts(const Strings& lines, const host::Host& host) {
  return std::ranges::any_of(
      lines, [&](std::string_view line) { return !same_host(line.substr(0, line.find(' ')), host.name); });
}

std::optional<Strings> read_lines(const Context& context, std::string_view variable) {
  const auto path = context.variable(variable);
  const auto text = path ? context.machine.read_document(*path) : std::nullopt;
  if (!text) return std::nullopt;
  Strings lines;
  for (const auto part : sys::lines_in(*text)) {
    for (const auto line : sys::split(part, '\r')) {
      if (!sys::trim(line).empty()) lines.emplace_back(sys::trim(line));
    }
  }
  return lines;
}

std::optional<std::string> ask_program(const Context& context, const std::string& folder,
                                       const Strings& command) {
  auto answer = context.machine.ask(host::Probe::program, sys::join(command, "\n"));
  if (answer && answer->empty())
    answer = context.machine.ask(host::Probe::program, folder + "/" + sys::join(command, "\n"));
  if (answer && answer->empty()) return std::nullopt;
  if (answer && answer->starts_with("0\n")) return answer->substr(2);
  const std::string said =
      answer ? std::string(sys::trim(answer->substr(answer->find('\n') + 1, 200))) : "no answer in time";
  throw sys::Error(format("cannot read the job's grant: `{}` failed: {}", sys::join(command, " "), said),
                   "try again when the scheduler's server answers");
}

}  // namespace gpuden::grant
