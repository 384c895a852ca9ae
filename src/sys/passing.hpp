#pragma once

#include <span>
#include <string>
#include <vector>

#include "sys/fd.hpp"

// Descriptors as messages on a Unix socket. Neither function waits.
namespace gpuden::sys {

constexpr std::size_t kMostDescriptorsAtOnce = 253;  // the kernel's limit

bool send_descriptors(int socket, std::span<const int> descriptors, std::string_view message = "L");
// Those of the next message, if there is one.
std::vector<Fd> receive_descriptors(int socket);
// The same with as much of the message as fits, to which `message` is cut down.
std::vector<Fd> receive_descriptors(int socket, std::string& message);

}  // namespace gpuden::sys
