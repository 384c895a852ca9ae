#include "ledger/control.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

Reply consider(int connection, std::string_view message, const ControlHandler& handler) {
  constexpr std::int64_t kLargestAmount = std::int64_t{1} << 60;
  const auto sender = owner_of(connection).uid;
  if (!sender || (*sender != geteuid() && *sender != 0)) return Reply::refusal("it is another user's");
  const std::size_t space = message.find(' ');
  if (!handler || space == std::string_view::npos || space < 2) return Reply::refusal("it cannot be changed");
  const auto amount = sys::to_number<std::int64_t>(message.substr(2, space - 2)).value_or(-1);
  if (amount < 0 || amount > kLargestAmount) return Reply::refusal("the amount is out of range");
  // Its sender has given up, and has told the user that nothing was changed.
  const auto kind = static_cast<ControlMessage::Kind>(message[1]);
  if (kind != ControlMessage::Kind::cancel && sys::is_readable(connection)) return {Reply::Kind::later};
  return handler({kind, amount, sys::printable(message.substr(space + 1)), *sender});
}

}  // namespace

std::string ControlMessage::origin() const {
  const std::string who = "by " + sys::user_name(sender);
  return text.empty() ? who : who + ": " + text;
}

void answer_control(int connection, std::string_view message, const ControlHandler& handler) {
  const Reply reply = consider(connection, message, handler);
  const std::string bytes = static_cast<char>(reply.kind) + reply.text;
  send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Reply send_control(const Contact& receiver, const ControlMessage& message, sys::Duration patience) {
  using enum Reply::Kind;
  if (!receiver.held) return {later};
  const int fd = receiver.connection.get();
  const std::string bytes =
      format("{}{}{} {}", kStartsControl, static_cast<char>(message.kind), message.amount, message.text);
  if (fd < 0) return {silent};
  send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (!sys::await_readable(fd, sys::from_now(patience))) return {silent};

  std::array<char, 1024> buffer{};
  const auto size = recv(fd, buffer.data(), buffer.size(), 0);
  if (size <= 0) return {later};
  return {static_cast<Reply::Kind>(buffer[0]), sys::printable({buffer.data() + 1, buffer.data() + size})};
}

}  // namespace gpuden::ledger
