#pragma once

#include "launch/namespaces.hpp"
#include "sys/error.hpp"

namespace gpuden::launch {

// The names directly in /tmp that these texts mention, such as "ssh-Xy1" for "/tmp/ssh-Xy1/agent.5".
std::vector<std::string> mentioned_in_tmp(const std::vector<std::string_view>& texts);

// Mounts `folder` on /tmp, and brings along `wanted` and the sockets and tickets that programs expect there.
void replace_tmp(Namespaces& namespaces, const std::string& folder, const std::vector<std::string>& wanted);

sys::Error private_tmp_refused(const std::string& reason);

}  // namespace gpuden::launch
