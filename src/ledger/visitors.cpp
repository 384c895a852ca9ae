#include "ledger/visitors.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

#include "sys/error.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {

Visitors::Visitors(std::vector<int> listeners, std::vector<Door> doors)
    : events_(sys::checked(epoll_create1(EPOLL_CLOEXEC), "watch the ledger")),
      listeners_(std::move(listeners)),
      doors_(std::move(doors)) {
  // Edge-triggered, so that visitors whom we have no room for do not keep us awake.
  for (const int listener : listeners_) watch(listener, EPOLLIN | EPOLLET);
  // Being stopped must not keep others from joining.
  for (const auto& door : doors_) sys::continue_on_event(door.listener);
}

void Visitors::watch(int fd, unsigned events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event);
}

void Visitors::admit(int listener) {
  // Beyond this they stay in the backlog, where they are woken just the same.
  constexpr std::size_t kMostVisitors = 512;
  while (visitors_.size() < kMostVisitors) {
    sys::Fd visitor(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!visitor) return;
    const int fd = visitor.get();
    watch(fd, EPOLLIN);
    visitors_[fd] = {std::move(visitor), listener};
    ++visits_;
  }
  has_turned_some_away_ = true;
}

std::string Visitors::hear(const Visitor& visitor, Answer answer) const {
  const int fd = visitor.connection.get();
  std::array<char, 256> buffer{};
  const auto size = recv(fd, buffer.data(), buffer.size(), 0);
  const bool floods = size == std::ssize(buffer);
  if (size <= 0 || floods) return "";
  std::string questions(buffer.data(), size);
  if (questions[0] == kStartsControl) {
    answer_control(fd, questions, control_handler_);
    return {kStartsControl};  // its text is no question
  }
  for (const auto& door : doors_) {
    if (questions[0] == kAsksToJoin && door.listener == visitor.listener)
      return let_join(fd, door) ? questions : "";
  }
  if (sys::contains(questions, static_cast<char>(Question::look_again))) answer = Answer::deciding;
  // The sender need not have stayed for the answer.
  send(fd, &answer, 1, MSG_NOSIGNAL);
  return questions;
}

void Visitors::dismiss(int fd) {
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, fd, nullptr);
  visitors_.erase(fd);
}

std::string Visitors::serve(Answer answer) {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(events_.get(), events.data(), static_cast<int>(events.size()), 0);
  std::string asked;
  for (int i = 0; i < count; ++i) {
    const int fd = events.at(i).data.fd;
    if (sys::contains(listeners_, fd)) {
      admit(fd);
      continue;
    }
    const std::string questions = hear(visitors_[fd], answer);
    if (questions.empty()) dismiss(fd);
    if (sys::contains(questions, static_cast<char>(Question::look_again))) answer = Answer::deciding;
    asked += questions;
  }
  // No new event announces those who are in the backlog already, and a full backlog gets none at all.
  if (std::exchange(has_turned_some_away_, false)) {
    for (const int listener : listeners_) admit(listener);
  }
  return asked;
}

}  // namespace gpuden::ledger
