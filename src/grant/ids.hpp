#pragma once

#include "grant/scheduler.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

// Turning a scheduler's words for GPUs and hosts into ours.
namespace gpuden::grant {

using Ids = Strings;

constexpr std::size_t kMostIds = 1024;

// Split at commas and spaces, without repeats.
Ids split_ids(std::string_view text);
// "", "-1", "NoDevFiles", "10000", "none".
bool means_no_gpus(std::string_view text);
// The cards that a scheduler numbers: the main vendor's, without integrated graphics beside them.
Gpus in_pci_order(const host::Host& host);
Gpus in_runtime_order(const host::Host& host);

// All of those that can be used, with MIG instances in place of their cards.
Gpus every_gpu(const host::Host& host);

// An id is a UUID, its start, a PCI address, or a position in `order` with any label before it ("gpu1").
// Throws, quoting `quote`, unless each is a GPU that the caller can open.
Gpus resolve(const Ids& ids, const Gpus& order, const host::Host& host, const std::string& quote);
// If a device cgroup or a container leaves exactly as many GPUs as there are numbers, it has settled which.
std::optional<Gpus> settled_by_confinement(const Ids& ids, const host::Host& host);
// For schedulers whose grant is a mask, with numbers as nvidia-smi shows them inside the job.
Gpus resolve_mask(const std::string& mask, const Context& context);

[[noreturn]] void reject_grant(const std::string& quote, const std::string& problem,
                               sys::Error::Kind kind = sys::Error::Kind::failure);

// Whole names, short or full, in any letter case.
bool same_host(std::string_view left, std::string_view right);
// Whether a line's first word names another host than this one.
bool names_other_hosts(const Strings& lines, const host::Host& host);
// The lines of the file that a variable names. Nothing if there is no such file; throws if it is unreadable.
std::optional<Strings> read_lines(const Context& context, std::string_view variable);
// Asks one of the scheduler's own programs, from PATH or else `folder`: a job's PATH often lacks them.
// Nothing if it is not installed; throws if it fails.
std::optional<std::string> ask_program(const Context& context, const std::string& folder,
                                       const Strings& command);

}  // namespace gpuden::grant
