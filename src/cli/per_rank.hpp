#pragma once

#include "cli/leasing.hpp"

namespace gpuden::cli {

bool is_one_of_several_ranks(const Situation& situation);

// Joins the lease that this host's ranks share, and narrows the grant and the request to this rank's part.
ledger::Membership take_ranks_share(Situation& situation, plan::Request& request,
                                    const ledger::Record& identity, const Patience& patience);
// The same without a lease, as if the ranks had an idle host.
void assume_ranks_share(Situation& situation, plan::Request& request);

}  // namespace gpuden::cli
