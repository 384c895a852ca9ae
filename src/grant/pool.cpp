#include "grant/pool.hpp"

#include "sys/format.hpp"

namespace gpuden::grant {
namespace {

constexpr std::string_view kGrantPrefix = "grant-";
constexpr std::string_view kPretendPrefix = "demo-";

std::string_view before_rank(std::string_view name) { return name.substr(0, name.find('.')); }

}  // namespace

Pool Pool::of_lease(std::string_view job_id) { return {Kind::lease, std::string(job_id)}; }
Pool Pool::of_rank(std::string_view job_id, int rank) { return {Kind::rank, format("{}.{}", job_id, rank)}; }
Pool Pool::of_grant(std::string_view key) { return {Kind::grant, format("{}{}", kGrantPrefix, key)}; }
Pool Pool::pretend(std::string_view key) { return {Kind::pretend, format("{}{}", kPretendPrefix, key)}; }

Pool Pool::parse(std::string_view name) {
  if (Pool host; name == host.name()) return host;
  if (is_job_id(name)) return of_lease(name);
  if (is_job_id(before_rank(name))) return {Kind::rank, std::string(name)};
  if (name.starts_with(kGrantPrefix)) return {Kind::grant, std::string(name)};
  if (name.starts_with(kPretendPrefix)) return {Kind::pretend, std::string(name)};
  return {Kind::unknown, std::string(name)};
}

std::optional<std::string> Pool::outer_job() const {
  if (!is(Kind::lease) && !is(Kind::rank)) return std::nullopt;
  return std::string(before_rank(name_));
}

bool is_job_id(std::string_view text) {
  return text.size() == 8 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace gpuden::grant
