#pragma once

#include "launch/namespaces.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

// The names directly in /tmp that these texts mention, such as "ssh-Xy1" for "/tmp/ssh-Xy1/agent.5".
Strings mentioned_in_tmp(const std::vector<std::string_view>& texts);

// Mounts `folder` on /tmp, and brings along `wanted` and the sockets and tickets that programs expect there.
void replace_tmp(Namespaces& namespaces, const std::string& folder, const Strings& wanted);

sys::Error private_tmp_refused(const std::string& reason);

}  // namespace gpuden::launch
