#include "sys/passing.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace gpuden::sys {
namespace {

struct Envelope {
  explicit Envelope(std::string& text) : data{text.data(), text.size()} {}
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptorsAtOnce * sizeof(int))> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool send_descriptors(int socket, std::span<const int> descriptors, std::string_view message) {
  if (descriptors.size() > kMostDescriptorsAtOnce) return false;
  std::string text(message);
  Envelope envelope(text);
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  envelope.message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  return sendmsg(socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) == std::ssize(text);
}

std::vector<Fd> receive_descriptors(int socket, std::string& message) {
  Envelope envelope(message);
  const auto size = recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  message.resize(std::max<ssize_t>(size, 0));
  const cmsghdr* header = size < 0 ? nullptr : CMSG_FIRSTHDR(&envelope.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
  std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
  return std::vector<Fd>(numbers.begin(), numbers.end());
}

// Descriptors travel only beside data, so there is one byte of that.
std::vector<Fd> receive_descriptors(int socket) {
  std::string byte(1, '\0');
  return receive_descriptors(socket, byte);
}

}  // namespace gpuden::sys
