#pragma once

#include <functional>
#include <string>

#include "ledger/socket.hpp"
#include "sys/clock.hpp"

// A request from a job's owner, or from root, to the process that keeps it. It is one message on a connection
// to any of the job's listeners, so the kernel says who has sent it.
namespace gpuden::ledger {

constexpr char kStartsControl = 'O';

struct ControlMessage {
  enum class Kind : char {
    cancel = 'c',  // `text` is the reason, and `amount` a sweep's line or 0; the signals come apart from this
    extend = 'e',  // by `amount` nanoseconds
    ticket = 't',  // `amount` is a waiting job's new ticket
    hold = 'h',    // `amount` is 1, or 0 to undo that
    rerun = 'r',   // a sweep's failed commands, or the one on line `amount`
  };
  Kind kind = Kind::cancel;
  std::int64_t amount = 0;
  std::string text;
  uid_t sender = 0;

  // "by root: the reason"
  [[nodiscard]] std::string origin() const;
};

struct Reply {
  enum class Kind : char {
    done = 'y',
    refused = 'n',  // `text` says why
    later = 'd',    // the job is just starting or ending
    silent = 's',   // never sent: no reply has come
  };
  Kind kind = Kind::done;
  std::string text;

  static Reply refusal(std::string why) { return {Kind::refused, std::move(why)}; }
};

using ControlHandler = std::function<Reply(const ControlMessage&)>;

// For a message that starts with kStartsControl.
void answer_control(int connection, std::string_view message, const ControlHandler& handler);

// A stopped receiver can still carry it out later, unless the contact has been closed by then.
Reply send_control(const Contact& receiver, const ControlMessage& message, sys::Duration patience);

}  // namespace gpuden::ledger
