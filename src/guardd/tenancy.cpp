#include "guardd/tenancy.hpp"

#include <set>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::guardd {

std::string Tenancy::scope() const { return format("{}{}-{}.scope", guard::kJobScopePrefix, user, id); }

std::string Tenancy::cgroup() const { return format("{}/{}", slice, scope()); }

std::string users_slice(uid_t user) { return format("/user.slice/user-{}.slice", user); }

guard::Request parse_request(std::string_view message) {
  guard::Request request;
  const std::uint8_t own_version = request.version;
  if (message.size() != sizeof request) throw sys::Error("that is no request");
  std::memcpy(&request, message.data(), sizeof request);
  if (request.version != own_version || request.kind > guard::Request::Kind::visit)
    throw sys::Error("it does not know this request; use the gpuden that the admin has installed");
  return request;
}

std::optional<std::string> gpu_of_name(std::string_view name) {
  constexpr std::string_view kPrefix = "gpuden/1/lease/host/gpu/";
  const bool is_reserved_key = sys::contains(name, '=');
  if (!name.starts_with(kPrefix) || is_reserved_key) return std::nullopt;
  return std::string(name.substr(kPrefix.size()));
}

void check_admission(const Tenancy& newcomer, const std::vector<Tenancy>& others, const guard::Rules& rules) {
  constexpr int kMostForOneUser = 1024;
  if (newcomer.opens_all && !sys::contains(rules.video_users, newcomer.user))
    throw sys::Error("you are not among the site's video_users");
  for (const std::string& key : newcomer.gpus) {
    if (rules.find(key) == nullptr) throw sys::Error("it does not know that GPU yet; try again in a minute");
  }
  std::set<std::string> held;
  int count = 0;
  for (const Tenancy& other : others) {
    if (other.user == newcomer.user) {
      held.insert(other.gpus.begin(), other.gpus.end());
      ++count;
      continue;
    }
    const bool gives_way = other.kind == Tenancy::Kind::lingering || (other.shares && newcomer.shares);
    if (!gives_way && sys::overlap(other.gpus, newcomer.gpus)) throw sys::Error("another user has that GPU");
  }
  if (count >= kMostForOneUser) throw sys::Error(format("you have {} jobs running", count));
  const std::size_t before = held.size();
  held.insert(newcomer.gpus.begin(), newcomer.gpus.end());
  const auto limit = rules.limits_of(newcomer.user).gpus;
  if (limit && held.size() > before && std::ssize(held) > *limit) {
    throw sys::Error(format("{} may have {}, and one counts while a process of yours has it open",
                            rules.own_limits.contains(newcomer.user) ? "you" : "each user",
                            sys::counted(*limit, "GPU")));
  }
}

// The job's own keeper ends it at its limit, and more gently, so the guard leaves time for that.
sys::Deadline find_deadline(const Tenancy& newcomer, std::uint32_t grace_seconds,
                            const std::vector<Tenancy>& others, const guard::Rules& rules) {
  const bool is_job = newcomer.kind == Tenancy::Kind::job;
  const guard::Limits& limits = rules.limits_of(newcomer.user);
  const auto longest = is_job ? limits.longest_job : limits.longest_opening;
  if (!longest || newcomer.gpus.empty()) return std::nullopt;
  const sys::Duration grace = std::min<sys::Duration>(std::chrono::seconds(grace_seconds), 1h);
  sys::Deadline deadline = newcomer.start + *longest + grace + 5s;
  // To show the same lease again does not wind the clock back.
  for (const Tenancy& other : others) {
    const bool is_repeat = !is_job && other.kind == newcomer.kind && other.user == newcomer.user &&
                           !newcomer.shares && sys::overlap(other.lease, newcomer.lease);
    if (is_repeat) deadline = sys::earliest(deadline, other.deadline);
  }
  return deadline;
}

std::string encode(const std::vector<Tenancy>& tenancies) {
  std::string text;
  for (const Tenancy& each : tenancies) {
    text += format("{} {} {} {:d} {} {}", each.id, static_cast<int>(each.kind), each.user, each.shares,
                   each.start.time_since_epoch().count(),
                   each.deadline.value_or(sys::Time()).time_since_epoch().count());
    for (const std::string& key : each.gpus) text += " gpu=" + key;
    for (const auto& [inode, cookie] : each.lease) text += format(" socket={}={}", inode, cookie);
    text += format(" slice={}{}\n", each.slice, each.opens_all ? " opens_all" : "");
  }
  return text;
}

std::vector<Tenancy> decode_tenancies(std::string_view text) {
  const auto number = [](std::string_view word) { return sys::to_number<std::int64_t>(word).value_or(0); };
  std::vector<Tenancy> tenancies;
  for (const auto line : sys::lines_in(text)) {
    const auto words = sys::words(line);
    if (words.size() < 6) continue;
    Tenancy& each = tenancies.emplace_back(Tenancy{
        std::string(words[0]), static_cast<Tenancy::Kind>(number(words[1])),
        static_cast<uid_t>(number(words[2])), words[3] == "1", sys::Time(sys::Duration(number(words[4])))});
    if (number(words[5]) != 0) each.deadline = sys::Time(sys::Duration(number(words[5])));
    for (const auto word : words) {
      const auto parts = sys::split(word, '=');
      if (parts.size() == 2 && parts[0] == "gpu") each.gpus.emplace_back(parts[1]);
      if (parts.size() == 2 && parts[0] == "slice") each.slice = parts[1];
      if (word == "opens_all") each.opens_all = true;
      if (parts.size() == 3 && parts[0] == "socket")
        each.lease.push_back(
            {static_cast<std::uint32_t>(number(parts[1])), static_cast<std::uint64_t>(number(parts[2]))});
    }
  }
  return tenancies;
}

}  // namespace gpuden::guardd
