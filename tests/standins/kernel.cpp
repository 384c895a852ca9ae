// A stand-in for NVIDIA's kernel driver, preloaded so that NVIDIA's own libcuda, NVML and nvidia-smi can list
// the pretend host's GPUs. It answers the ioctls of the driver's public interface (the headers of
// open-gpu-kernel-modules, 535 and 550). It cannot make a context or run a kernel.
//
// Which device files exist and may be opened is left to the real kernel, so the fence is tested as it is.
// With STANDIN_TRACE set, it names each call that it does not know: that is how to port it to another driver.

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "kernel_controls.hpp"

namespace {

constexpr unsigned kNvidiaMajor = 195;
constexpr unsigned kControlMinor = 255;

enum class Node { nvidia, uvm };

// Never destroyed: the libraries close their descriptors while the process exits.
struct Driver {
  std::recursive_mutex lock;
  std::map<int, Node> descriptors;
  std::map<std::pair<Word, Word>, std::optional<Card>> objects;  // by client and handle
  std::set<int> started;
  Word next_handle = 0xc1d00001;
};

Driver& driver() {
  static auto* const one = new Driver;
  return *one;
}

template <typename Function>
Function* next_symbol(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int real_open(const char* path, int flags, mode_t mode) {
  return next_symbol<int(const char*, int, ...)>("open")(path, flags, mode);
}

// Opening a GPU's file is what starts it, which takes time on a cold host, and can fail.
bool start_gpu(unsigned minor) {
  for (const Card card : whole_cards()) {
    if (card.number("minor") != minor) continue;
    if (driver().started.insert(card.rank).second)
      std::this_thread::sleep_for(std::chrono::milliseconds(card.number("start_ms")));
    return card.starts();
  }
  return false;
}

int open_file(const char* path, int flags, mode_t mode) {
  struct stat status {};
  const bool is_ours = std::string_view(path).starts_with("/dev/nvidia") && stat(path, &status) == 0 &&
                       S_ISCHR(status.st_mode);
  const bool reaches_no_driver = (flags & O_PATH) != 0;
  if (!is_ours || reaches_no_driver) return real_open(path, flags, mode);
  // The real kernel checks the mode, the device cgroup and Landlock, and only then finds that it has no
  // driver.
  const int real = real_open(path, flags, mode);
  if (real < 0 && errno != ENXIO && errno != ENODEV) return -1;
  if (real >= 0) close(real);

  const std::lock_guard locked(driver().lock);
  const Node node = major(status.st_rdev) == kNvidiaMajor ? Node::nvidia : Node::uvm;
  const bool is_gpu = node == Node::nvidia && minor(status.st_rdev) != kControlMinor;
  if (is_gpu && !start_gpu(minor(status.st_rdev))) {
    errno = EIO;
    return -1;
  }
  const int fd = real_open("/dev/zero", flags, 0);  // it serves mmap too
  if (fd >= 0) driver().descriptors[fd] = node;
  return fd;
}

// nv_ioctl_card_info_t, for every GPU, whichever of them the caller can open.
void list_cards(Block block, std::size_t size) {
  constexpr std::size_t kEntrySize = 72;
  for (const Card card : whole_cards()) {
    if ((card.rank + 1) * kEntrySize > size) return;
    const Block entry = block.from(card.rank * kEntrySize);
    entry.at<bool>(0) = true;
    entry.at<std::uint8_t>(8) = static_cast<std::uint8_t>(bus_of(card));
    entry.at<std::uint16_t>(12) = kVendor;
    entry.at<std::uint16_t>(14) = kDevice;
    entry.word(16) = id_of(card);
    entry.word(56) = card.number("minor");
  }
}

// nv_ioctl_status_code_t
void tell_why_open_failed(Block block) {
  constexpr Word kOperatingSystemError = 0x59;
  for (const Card card : whole_cards()) {
    if (bus_of(card) == block.at<std::uint8_t>(4)) block.word(8) = card.starts() ? 0 : kOperatingSystemError;
  }
}

// NVOS21_PARAMETERS, or the longer NVOS64_PARAMETERS. An object belongs to its parent's GPU.
void allocate(Block block, std::size_t size) {
  constexpr Word kDeviceClass = 0x80;
  Word& handle = block.word(8);
  if (handle == 0) handle = driver().next_handle++;
  const Word client = block.word(0);
  std::optional<Card> card = driver().objects[{client, block.word(4)}];
  if (block.word(12) == kDeviceClass) card = Card{static_cast<int>(block.pointer(16).word(0))};
  driver().objects[{client, handle}] = card;
  block.word(size == 48 ? 40 : 28) = kOk;
}

// NVOS54_PARAMETERS
void control(Block block) {
  const Word command = block.word(8);
  const auto card = driver().objects[{block.word(0), block.word(4)}];
  const Word status = answer_control(command, card, block.pointer(16));
  block.word(28) = status;
  if (status == kNotSupported && std::getenv("STANDIN_TRACE") != nullptr)
    std::fprintf(stderr, "stand-in: control %#x of %u bytes\n", command, block.word(24));
}

void answer_escape(unsigned long request, Block block) {
  const std::size_t size = (request >> 16) & 0x3fff;
  switch (request & 0xff) {
    case 0x29:  // NV_ESC_RM_FREE
      block.word(12) = kOk;
      break;
    case 0x2a:  // NV_ESC_RM_CONTROL
      control(block);
      break;
    case 0x2b:  // NV_ESC_RM_ALLOC
      allocate(block, size);
      break;
    case 200:  // NV_ESC_CARD_INFO
      list_cards(block, size);
      break;
    case 209:  // NV_ESC_STATUS_CODE
      tell_why_open_failed(block);
      break;
    case 210:  // NV_ESC_CHECK_VERSION_STR: recognised
      block.word(4) = 1;
      break;
    default:  // the rest succeed, with the block as it came
      break;
  }
}

mode_t mode_argument(int flags, va_list arguments) {
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return has_mode ? va_arg(arguments, mode_t) : 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" {

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = mode_argument(flags, arguments);
  va_end(arguments);
  return open_file(path, flags, mode);
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);

int ioctl(int fd, unsigned long request, void* argument) {
  std::unique_lock locked(driver().lock);
  const auto found = driver().descriptors.find(fd);
  if (found == driver().descriptors.end()) {
    locked.unlock();
    return next_symbol<int(int, unsigned long, ...)>("ioctl")(fd, request, argument);
  }
  if (found->second == Node::nvidia) answer_escape(request, Block(argument));
  return 0;
}

int close(int fd) {
  {
    const std::lock_guard locked(driver().lock);
    driver().descriptors.erase(fd);
  }
  static auto* const real_close = next_symbol<int(int)>("close");
  return real_close(fd);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
