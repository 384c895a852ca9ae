#include "host/memory_kills.hpp"

#include "sys/text.hpp"

namespace gpuden::host {

MemoryKills::MemoryKills(Machine& machine) : machine_(machine) {
  const std::string memberships = machine.read("/proc/self/cgroup").value_or("");
  for (const auto line : sys::lines_in(memberships)) {
    const auto fields = sys::split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    path_ = line.substr(fields[0].size() + fields[1].size() + 2);
    if (fields[1].empty()) continue;
    root_ += "/memory";
    is_unified_ = false;
    break;
  }
  if (path_ == "/") path_.clear();
}

// From the caller's own upwards. In a container its path may not exist, but the root does.
Strings MemoryKills::folders() const {
  Strings folders{root_ + path_};
  for (auto end = path_.rfind('/'); end != std::string::npos;
       end = end == 0 ? std::string::npos : path_.rfind('/', end - 1))
    folders.push_back(root_ + path_.substr(0, end));
  return folders;
}

std::optional<std::uint64_t> MemoryKills::count() const {
  for (const std::string& folder : folders()) {
    const std::string events =
        machine_.read(folder + (is_unified_ ? "/memory.events" : "/memory.oom_control")).value_or("");
    const auto words = sys::words(events);
    const auto key = std::ranges::find(words, "oom_kill");
    if (words.end() - key > 1) return sys::to_number<std::uint64_t>(key[1]);
  }
  return std::nullopt;
}

std::optional<Bytes> MemoryKills::limit() const {
  constexpr Bytes kUnlimited = 1ULL << 60;  // the first version of cgroups writes a huge number
  Bytes tightest = kUnlimited;
  for (const std::string& folder : folders()) {
    const std::string text =
        machine_.read(folder + (is_unified_ ? "/memory.max" : "/memory.limit_in_bytes")).value_or("");
    tightest = std::min(tightest, sys::to_number<Bytes>(sys::trim(text)).value_or(kUnlimited));
  }
  return tightest < kUnlimited ? std::optional(tightest) : std::nullopt;
}

}  // namespace gpuden::host
