#include "sys/listener.hpp"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>
#include <string>

#include "sys/fd.hpp"

namespace gpuden::sys {
namespace {

// Older headers lack these two.
constexpr unsigned kShowUid = 0x40;
constexpr unsigned kUidAttribute = 7;

template <typename Value>
std::optional<Value> read_start(std::string_view bytes) {
  if (bytes.size() < sizeof(Value)) return std::nullopt;
  Value value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// Cuts one message or attribute off `bytes`, and returns what follows its header.
std::string_view cut(std::string_view& bytes, std::size_t length, std::size_t header) {
  const std::string_view whole = bytes.substr(0, std::max(length, header));
  bytes.remove_prefix(std::min<std::size_t>(NLMSG_ALIGN(whole.size()), bytes.size()));
  return whole.substr(std::min(header, whole.size()));
}

std::optional<uid_t> user_if_named(std::string_view attributes, std::string_view address) {
  bool has_the_name = false;
  std::optional<uid_t> user;
  while (const auto header = read_start<nlattr>(attributes)) {
    const std::string_view value = cut(attributes, header->nla_len, sizeof(nlattr));
    if (header->nla_type == UNIX_DIAG_NAME) has_the_name = value == address;
    if (header->nla_type == kUidAttribute) user = read_start<uid_t>(value);
  }
  return has_the_name ? user : std::nullopt;
}

}  // namespace

std::optional<uid_t> find_listeners_user(std::string_view address) {
  struct Request {
    nlmsghdr header;
    unix_diag_req body;
  };
  const Request request{
      {.nlmsg_len = sizeof(Request),
       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
       .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
      {.sdiag_family = AF_UNIX, .udiag_states = 1U << TCP_LISTEN, .udiag_show = UDIAG_SHOW_NAME | kShowUid}};
  const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) < 0) return std::nullopt;

  std::string buffer(1 << 15, '\0');
  for (ssize_t size = 0; (size = recv(kernel.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    std::string_view messages(buffer.data(), size);
    while (const auto header = read_start<nlmsghdr>(messages)) {
      if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
      const auto attributes = cut(messages, header->nlmsg_len, sizeof(nlmsghdr) + sizeof(unix_diag_msg));
      if (const auto user = user_if_named(attributes, address)) return user;
    }
  }
  return std::nullopt;
}

}  // namespace gpuden::sys
