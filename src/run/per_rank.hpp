#pragma once

#include "run/leasing.hpp"
#include "run/preparation.hpp"

namespace gpuden::run {

// Joins the lease that this host's ranks share, and narrows the job to this rank's part. The rank is a member
// while its process lives or the descriptors are open.
std::vector<sys::Fd> take_ranks_share(PreparedJob& job, const Identity& identity, const Patience& patience);
// The same without a lease, as if the ranks had an idle host.
void assume_ranks_share(PreparedJob& job);

}  // namespace gpuden::run
