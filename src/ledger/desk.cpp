#include "ledger/desk.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

#include "sys/error.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {

Desk::Desk(std::vector<int> listeners, std::vector<Loan> loans)
    : events_(sys::checked(epoll_create1(EPOLL_CLOEXEC), "watch the ledger")),
      listeners_(std::move(listeners)),
      loans_(std::move(loans)) {
  // Edge-triggered, so that visitors whom we have no room for do not keep us awake.
  for (const int listener : listeners_) watch(listener, EPOLLIN | EPOLLET);
  // Being stopped must not keep others from joining.
  for (const auto& loan : loans_) sys::continue_on_event(loan.door);
}

void Desk::watch(int fd, unsigned events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event);
}

void Desk::admit(int listener) {
  // Beyond this they stay in the backlog, where they are woken just the same.
  constexpr std::size_t kMostVisitors = 512;
  while (visitors_.size() < kMostVisitors) {
    sys::Fd visitor(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!visitor) return;
    const int fd = visitor.get();
    watch(fd, EPOLLIN);
    visitors_[fd] = {std::move(visitor), listener};
  }
}

bool Desk::reply(const Visitor& visitor, char question, Answer answer) const {
  for (const auto& loan : loans_) {
    if (question == kAsksForLoan && loan.door == visitor.listener)
      return lend(visitor.connection.get(), loan);
  }
  return send(visitor.connection.get(), &answer, 1, MSG_NOSIGNAL) == 1;
}

void Desk::serve(Answer answer) {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(events_.get(), events.data(), static_cast<int>(events.size()), 0);
  for (int i = 0; i < count; ++i) {
    const int fd = events.at(i).data.fd;
    if (sys::contains(listeners_, fd)) {
      admit(fd);
      continue;
    }
    std::array<char, 256> question{};
    const auto size = recv(fd, question.data(), question.size(), 0);
    const bool floods = size == std::ssize(question);
    if (size <= 0 || floods || !reply(visitors_[fd], question[0], answer)) {
      epoll_ctl(events_.get(), EPOLL_CTL_DEL, fd, nullptr);
      visitors_.erase(fd);
    }
  }
}

}  // namespace gpuden::ledger
