#pragma once

#include <variant>

#include "host/host.hpp"
#include "plan/masks.hpp"
#include "plan/request.hpp"
#include "sys/text.hpp"

// Whether a job is fenced, and by which mechanism. docs/fence.md has the table.
namespace gpuden::plan {

// The guard's is no choice of a job's, and never part of a Fence.
enum class Mechanism { landlock, namespaces, guard };
constexpr std::string_view kWayPastGuard = "have the admin add you to video_users, and use --fence off";

std::string_view name_of(Mechanism mechanism);

struct Fence {
  std::vector<Mechanism> mechanisms;  // to try in this order
  Strings hidden;                     // device files
  Strings kept;
  Masks masks;  // valid only once the fence is confirmed
  bool required = false;
};

struct NoFence {
  std::string reason;
  bool is_shortfall = false;  // the user would expect one, and must be told
};

// Throws if a fence is required and cannot be had.
std::variant<Fence, NoFence> plan_fence(const Request& request, const std::vector<host::GpuIndex>& gpus,
                                        const host::Host& host);

// Those that the host may have, best first. Whether namespaces are allowed shows only on trying.
std::vector<Mechanism> list_mechanisms(const host::Host& host);
bool takes_away(Mechanism mechanism, Freedom freedom, bool is_root);
// "bwrap mounts file systems"
std::string describe_need(Freedom freedom, std::string_view sign);

// The device files of all other GPUs.
Strings nodes_beside(const std::vector<host::GpuIndex>& gpus, const host::Host& host);

}  // namespace gpuden::plan
