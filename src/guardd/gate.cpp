#include "guardd/gate.hpp"

#include <unistd.h>

#include "sys/error.hpp"

namespace gpuden::guardd {
namespace {

constexpr const char* kPinnedProgram = "/sys/fs/bpf/gpuden_gate";
constexpr const char* kPinnedSet = "/sys/fs/bpf/gpuden_passes";
constexpr uid_t kFirstDynamicUser = 61184;
constexpr uid_t kNobody = 65534;

enum Opcode : std::uint8_t {
  kLoad32 = 0x61,
  kStore32 = 0x63,
  kStoreValue32 = 0x62,
  kLoadWide = 0x18,
  kCopy = 0xbf,
  kCopy32 = 0xbc,
  kSet = 0xb7,
  kAdd = 0x07,
  kSubtract32 = 0x14,
  kAnd = 0x57,
  kShiftLeft = 0x67,
  kOrRegister = 0x4f,
  kSkipIfEqual = 0x15,
  kSkipIfUnequal = 0x55,
  kSkipIfAbove = 0x25,
  kSkipIfAtLeast = 0x35,
  kCall = 0x85,
  kExit = 0x95,
};
enum Register : std::uint8_t {
  kResult = 0,
  kFirst = 1,
  kSecond = 2,
  kScratch = 3,
  kDevice = 6,
  kUser = 7,
  kStack = 10
};
enum class Verdict { deny, allow };

class Program {
 public:
  // It lets through all but the reading and writing of character devices, and leaves the device in kDevice.
  Program() {
    constexpr int kCharacterDevice = 2;
    constexpr int kReadOrWrite = 0x60000;
    add({kLoad32, kScratch, kFirst, 0});
    add({kAnd, kScratch, 0, 0, 0xffff});
    end_unless(kSkipIfEqual, kScratch, kCharacterDevice, Verdict::allow);
    add({kLoad32, kScratch, kFirst, 0});
    add({kAnd, kScratch, 0, 0, kReadOrWrite});
    end_unless(kSkipIfUnequal, kScratch, 0, Verdict::allow);
    add({kLoad32, kDevice, kFirst, 4});  // the major number
    add({kShiftLeft, kDevice, 0, 0, 20});
    add({kLoad32, kScratch, kFirst, 8});  // the minor
    add({kOrRegister, kDevice, kScratch});
  }

  void add(Instruction instruction) { code_.push_back(instruction); }

  void end_unless(Opcode test, Register tested, std::uint32_t value, Verdict verdict) {
    add({test, static_cast<Register>(tested & 0xf), 0, 2, static_cast<std::int32_t>(value)});
    end(verdict);
  }

  // The Pass on the stack. kResult is then 0 if the set lacks it.
  void look_up(const sys::Fd& set) {
    constexpr int kValueIsMap = 1;
    constexpr int kLookUpHelper = 1;
    add({kLoadWide, kFirst, kValueIsMap, 0, set.get()});
    add({});
    add({kCopy, kSecond, kStack});
    add({kAdd, kSecond, 0, 0, -8});
    add({kCall, 0, 0, 0, kLookUpHelper});
  }

  sys::Fd load(Verdict otherwise) {
    end(otherwise);
    return load_program(code_);
  }

 private:
  void end(Verdict verdict) {
    add({kSet, kResult, 0, 0, static_cast<int>(verdict)});
    add({kExit});
  }

  std::vector<Instruction> code_;
};

sys::Fd load_gate(const sys::Fd& set, uid_t first_user) {
  constexpr int kRealUserHelper = 15;
  Program gate;
  gate.add({kCall, 0, 0, 0, kRealUserHelper});
  gate.add({kCopy32, kUser, kResult});
  gate.end_unless(kSkipIfAtLeast, kUser, first_user, Verdict::allow);
  gate.add({kCopy32, kScratch, kUser});
  gate.add({kSubtract32, kScratch, 0, 0, kFirstDynamicUser});
  gate.end_unless(kSkipIfAbove, kScratch, kNobody - kFirstDynamicUser, Verdict::allow);

  gate.add({kStore32, kStack, kDevice, -8});
  gate.add({kStoreValue32, kStack, 0, -4, 0});
  gate.look_up(set);
  gate.end_unless(kSkipIfUnequal, kResult, 0, Verdict::allow);  // it is not guarded

  gate.add({kStore32, kStack, kUser, -4});
  gate.look_up(set);
  gate.end_unless(kSkipIfEqual, kResult, 0, Verdict::allow);  // the user has a pass
  return gate.load(Verdict::deny);
}

}  // namespace

bool is_exempt(uid_t user, const guard::Rules& rules) {
  return user < rules.first_user || (user >= kFirstDynamicUser && user <= kNobody);
}

// The program is pinned last, so a start that is cut short is done over.
void raise_gate(const guard::Rules& rules) {
  if (find_pinned(kPinnedProgram)) return;
  if (!find_pinned(kPinnedSet)) pin(make_set(), kPinnedSet);
  const sys::Fd gate = load_gate(find_pinned(kPinnedSet), rules.first_user);
  attach(gate, "/", Attachment::yielding);
  attach(gate, "/user.slice", Attachment::binding);
  pin(gate, kPinnedProgram);
}

void remove_gate() {
  if (const sys::Fd set = find_pinned(kPinnedSet)) assign(set, {});
  if (const sys::Fd gate = find_pinned(kPinnedProgram)) {
    detach(gate, "/");
    detach(gate, "/user.slice");
  }
  unlink(kPinnedProgram);
  unlink(kPinnedSet);
}

void set_passes(const std::set<Pass>& passes) { assign(find_pinned(kPinnedSet), passes); }

void close_devices(const std::string& cgroup, const std::vector<guard::Device>& devices) {
  Program program;
  for (const guard::Device device : devices)
    program.end_unless(kSkipIfUnequal, kDevice, device, Verdict::deny);
  attach(program.load(Verdict::allow), cgroup, Attachment::binding);
}

}  // namespace gpuden::guardd
