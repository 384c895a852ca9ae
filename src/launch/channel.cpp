#include "launch/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

namespace gpuden::launch {
namespace {

struct Packet {
  Message::Kind kind;
  int value;
  int detail;
  std::array<char, 2048> text;
};
constexpr std::size_t kHeaderSize = offsetof(Packet, text);

bool transmit(int socket, const Message& message, int flags) {
  Packet packet{message.kind, message.value, message.detail, {}};
  const std::size_t size = message.text.copy(packet.text.data(), packet.text.size());
  return ::send(socket, &packet, kHeaderSize + size, flags | MSG_NOSIGNAL) >= 0;
}

}  // namespace

Message Message::from_outcome(const Outcome& outcome) {
  return {.kind = Kind::finished,
          .value = outcome.wait_status,
          .detail = static_cast<int>(outcome.end),
          .text = outcome.circumstance};
}

Message Message::from_error(const std::exception& error) {
  const auto* ours = dynamic_cast<const sys::Error*>(&error);
  const std::string what = error.what();
  return {.kind = Kind::failed,
          .value = static_cast<int>(ours != nullptr ? ours->kind() : sys::Error::Kind::failure),
          .detail = static_cast<int>(what.size()),
          .text = what + (ours != nullptr ? ours->help() : "")};
}

sys::Error Message::to_error() const {
  const std::size_t length = std::min<std::size_t>(detail, text.size());
  return sys::Error(text.substr(0, length), text.substr(length), static_cast<sys::Error::Kind>(value));
}

Outcome Message::to_outcome() const {
  if (kind == Kind::failed) return {.failure = to_error().kind()};
  return {.wait_status = value, .end = static_cast<End>(detail), .circumstance = text};
}

std::pair<Channel, Channel> Channel::make_pair() {
  auto [one, other] = sys::make_socket_pair();
  return {Channel(std::move(one)), Channel(std::move(other))};
}

void Channel::send(const Message& message) const { transmit(fd(), message, MSG_DONTWAIT); }
bool Channel::send_last(const Message& message) const { return transmit(fd(), message, 0); }

std::optional<Message> Channel::receive() {
  Packet packet{};
  ssize_t size = 0;
  // A peer that exits with unread messages causes one ECONNRESET, ahead of what it sent.
  do {
    size = recv(fd(), &packet, sizeof packet, 0);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size < static_cast<ssize_t>(kHeaderSize)) {
    close();
    return std::nullopt;
  }
  return Message{packet.kind, packet.value, packet.detail,
                 std::string(packet.text.data(), size - kHeaderSize)};
}

}  // namespace gpuden::launch
