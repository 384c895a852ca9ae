#pragma once

#include <optional>
#include <string>
#include <utility>

#include "policy/idleness.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"

namespace gpuden::launch {

enum class End {
  natural,
  timed_out,
  cancelled,   // by `gpuden cancel`
  terminated,  // by anyone else's SIGTERM, as at a shutdown
  leftovers_ended,
  idle,
  gave_way,
  crowded_out,  // another sharer
  visited_job_ended,
  out_of_memory,
  fenced_in,  // it has failed, and the fence is the likely cause
};

struct Outcome {
  int wait_status = 0;
  End end = End::natural;
  std::optional<sys::Error::Kind> failure;  // it never started
  std::string circumstance;  // of that end: the time limit, who has cancelled it, or what else has ended it
  policy::Footprint footprint;  // it does not reach the front
};

struct Message {
  enum class Kind {
    signal,         // to the keeper: `value` came from the process `detail`
    fence_refused,  // `text` says why
    failed,         // see to_error()
    started,        // as the process `value`
    stopped,        // by the signal `value`
    continued,
    command_ended,  // with the wait status `value`, while other processes of the job run on
    roll_call,      // to the witness, which sends it back after all that it has to tell
    notice,
    finished,            // with the wait status `value`; `detail` is the End, and `text` its circumstance
    finished_but_stays,  // the same, from a keeper that still holds the lease for jobs submitted inside
    extended,            // `text` is the new time limit, in nanoseconds
  };
  Kind kind{};
  int value = 0;
  int detail = 0;
  std::string text;

  static Message from_outcome(const Outcome& outcome);
  static Message from_error(const std::exception& error);
  [[nodiscard]] sys::Error to_error() const;
  [[nodiscard]] Outcome to_outcome() const;
};

// One end of a link between two of gpuden's own processes.
class Channel {
 public:
  static std::pair<Channel, Channel> make_pair();

  // Dropped if the other end is gone, or is stopped and has no room.
  void send(const Message& message) const;
  // Waits for room instead. False if the other end is gone.
  bool send_last(const Message& message) const;
  // Waits. Nothing once the other end is closed, which also closes this one.
  std::optional<Message> receive();

  [[nodiscard]] int fd() const { return socket_.get(); }
  void close() { socket_.reset(); }

 private:
  explicit Channel(sys::Fd socket) : socket_(std::move(socket)) {}
  sys::Fd socket_;
};

}  // namespace gpuden::launch
