#include "ledger/socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/listener.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

constexpr std::string_view kPrefix = "gpuden/1/";
static_assert(1 + kPrefix.size() + kLongestName == sizeof(sockaddr_un::sun_path));

class Address {
 public:
  explicit Address(std::string_view name)
      : size_(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + kPrefix.size() + name.size())) {
    if (name.size() > kLongestName)
      throw sys::Error("the ledger name '" + std::string(name) + "' is too long");
    kPrefix.copy(&address_.sun_path[1], kPrefix.size());
    name.copy(&address_.sun_path[1 + kPrefix.size()], name.size());
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size_;
};

// The last of the columns before the name is the inode.
template <typename Visit>
void for_each_socket(Visit visit) {
  const std::string marker = " @" + std::string(kPrefix);
  sys::for_each_line("/proc/net/unix", [&](std::string_view line) {
    const auto start = line.find(marker);
    if (start == std::string_view::npos) return;
    // Connections show their listener's name too. Those have another state than stream, unconnected.
    if (line.substr(0, start).find(" 0001 01 ") == std::string_view::npos) return;
    const auto name = line.substr(start + marker.size());
    if (name.size() <= kLongestName) visit(name, line.substr(0, start));
  });
}

sys::Fd open_socket() {
  return sys::Fd(
      sys::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a ledger socket"));
}

}  // namespace

sys::Fd bind_name(std::string_view name) {
  const Address address(name);
  sys::Fd fd = open_socket();
  if (bind(fd.get(), address.get(), address.size()) == 0) return fd;
  if (errno != EADDRINUSE) sys::throw_errno("take a name in the ledger");
  return {};
}

void listen_on(int fd) {
  constexpr int kAsManyAsTheKernelAllows = 1 << 20;
  sys::checked(listen(fd, kAsManyAsTheKernelAllows), "listen on a ledger socket");
}

Contact contact(std::string_view name) {
  sys::Fd unconnected;
  return contact(name, unconnected);
}

Contact contact(std::string_view name, sys::Fd& unconnected) {
  const Address address(name);
  if (!unconnected) unconnected = open_socket();
  if (connect(unconnected.get(), address.get(), address.size()) == 0)
    return {.held = true, .connection = std::move(unconnected)};
  if (errno != ECONNREFUSED && errno != EAGAIN) sys::throw_errno("look into the ledger");
  return {.held = errno == EAGAIN};
}

std::string name_of(int fd) {
  constexpr std::size_t kBeforePath = offsetof(sockaddr_un, sun_path);
  sockaddr_un found{};
  socklen_t size = sizeof found;
  if (getsockname(fd, reinterpret_cast<sockaddr*>(&found), &size) != 0 || found.sun_family != AF_UNIX)
    return "";
  const std::string_view address(found.sun_path, std::min<std::size_t>(size, sizeof found) - kBeforePath);
  const bool is_ledgers = address.starts_with('\0') && address.substr(1).starts_with(kPrefix);
  return is_ledgers ? std::string(address.substr(1 + kPrefix.size())) : "";
}

bool is_gpu_name(int fd) {
  const std::string name = name_of(fd);
  const auto parts = sys::split(name, '/');
  return parts.size() > 2 && parts[0] == "lease" && parts[2] == "gpu";
}

Owner owner_of(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (connection < 0 || getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  return {.uid = sys::unless_unmapped(peer.uid),
          .pid = peer.pid > 0 ? std::optional(peer.pid) : std::nullopt};
}

Owner owner_of_listener(std::string_view name) {
  const auto uid = sys::find_listeners_user(format("{}{}{}", '\0', kPrefix, name));
  if (!uid) return {};
  return {.uid = sys::unless_unmapped(*uid)};
}

void for_each_name(const std::function<void(std::string_view)>& visit) {
  for_each_socket([&](std::string_view name, std::string_view /*columns*/) { visit(name); });
}

Strings find_sockets(std::string_view prefix) {
  Strings sockets;
  for_each_socket([&](std::string_view name, std::string_view columns) {
    if (name.starts_with(prefix)) sockets.push_back(format("socket:[{}]", sys::words(columns).back()));
  });
  return sockets;
}

}  // namespace gpuden::ledger
