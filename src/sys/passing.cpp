#include "sys/passing.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace gpuden::sys {
namespace {

// Descriptors travel only beside data, so it has one byte of that.
struct Envelope {
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptorsAtOnce * sizeof(int))> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool send_descriptors(int socket, std::span<const int> descriptors, char beside) {
  if (descriptors.size() > kMostDescriptorsAtOnce) return false;
  Envelope envelope;
  envelope.byte = beside;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  envelope.message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  return sendmsg(socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::vector<Fd> receive_descriptors(int socket) {
  Envelope envelope;
  if (recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) != 1) return {};
  const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
  std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
  return std::vector<Fd>(numbers.begin(), numbers.end());
}

}  // namespace gpuden::sys
