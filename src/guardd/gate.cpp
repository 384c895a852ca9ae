#include "guardd/gate.hpp"

#include <unistd.h>

#include <functional>

#include "guard/scope.hpp"
#include "sys/text.hpp"

namespace gpuden::guardd {
namespace {

constexpr const char* kPinnedAtRoot = "/sys/fs/bpf/gpuden_gate";
constexpr const char* kPinnedForUsers = "/sys/fs/bpf/gpuden_gate_users";
constexpr const char* kUsersSlice = "/user.slice";
constexpr const char* kPinnedSet = "/sys/fs/bpf/gpuden_passes";

enum Opcode : std::uint8_t {
  kLoad32 = 0x61,
  kStore32 = 0x63,
  kStore64 = 0x7b,
  kStoreValue32 = 0x62,
  kLoadWide = 0x18,
  kCopy = 0xbf,
  kCopy32 = 0xbc,
  kSet = 0xb7,
  kAdd = 0x07,
  kSubtract32 = 0x14,
  kAnd = 0x57,
  kXor = 0xa7,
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
    unless(test, tested, value, [&] { end(verdict); });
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

  // What `steps` adds is run only if the test fails.
  void unless(Opcode test, Register tested, std::uint32_t value, const std::function<void()>& steps) {
    const std::size_t jump = code_.size();
    add({test, static_cast<Register>(tested & 0xf), 0, 0, static_cast<std::int32_t>(value)});
    steps();
    code_[jump].offset = static_cast<std::int16_t>(code_.size() - jump - 1);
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

void exempt_dynamic_users(Program& gate, const sys::Fd& set) {
  gate.add({kCopy32, kScratch, kUser});
  gate.add({kSubtract32, kScratch, 0, 0, guard::kFirstDynamicUser});
  gate.unless(kSkipIfAbove, kScratch, guard::kLastDynamicUser - guard::kFirstDynamicUser, [&] {
    gate.add({kStoreValue32, kStack, 0, -8, 0});
    gate.add({kStore32, kStack, kUser, -4});
    gate.look_up(set);
    gate.end_unless(kSkipIfUnequal, kResult, 0, Verdict::allow);  // it is no person
  });
}

enum class Place { root, users_slice };

sys::Fd load_gate(const sys::Fd& set, uid_t first_user, Place place) {
  constexpr int kRealUserHelper = 15;
  constexpr int kCgroupHelper = 80;
  Program gate;
  gate.add({kCall, 0, 0, 0, kRealUserHelper});
  gate.add({kCopy32, kUser, kResult});
  gate.end_unless(kSkipIfAtLeast, kUser, first_user, Verdict::allow);
  gate.end_unless(kSkipIfUnequal, kUser, guard::kNobody, Verdict::allow);
  // Whoever has logged in is a person, whatever the uid.
  if (place == Place::root) exempt_dynamic_users(gate, set);

  gate.add({kStore32, kStack, kDevice, -8});
  gate.add({kStoreValue32, kStack, 0, -4, 0});
  gate.look_up(set);
  gate.end_unless(kSkipIfUnequal, kResult, 0, Verdict::allow);  // it is not guarded

  gate.add({kStore32, kStack, kUser, -4});
  gate.look_up(set);
  gate.end_unless(kSkipIfEqual, kResult, 0, Verdict::allow);  // the user has a pass

  gate.add({kCall, 0, 0, 0, kCgroupHelper});
  gate.add({kXor, kResult, 0, 0, -1});
  gate.add({kStore64, kStack, kResult, -8});
  gate.look_up(set);
  gate.end_unless(kSkipIfEqual, kResult, 0, Verdict::allow);  // it is a job, whose own program decides
  return gate.load(Verdict::deny);
}

bool has_own_device_policy(std::string cgroup) {
  for (; cgroup.size() > 1; cgroup.erase(cgroup.rfind('/'))) {
    if (has_program(cgroup)) return true;
  }
  return false;
}

}  // namespace

bool is_exempt(uid_t user, const std::string& cgroup, const guard::Rules& rules) {
  if (user < rules.first_user || user == guard::kNobody) return true;
  if (cgroup.starts_with(std::string(kUsersSlice) + "/") || guard::is_sheltered(cgroup)) return false;
  const bool may_be_dynamic = user >= guard::kFirstDynamicUser && user <= guard::kLastDynamicUser;
  return (may_be_dynamic && !sys::contains(rules.people, user)) || has_own_device_policy(cgroup);
}

// The programs that stand there already may be an earlier release's. Each is taken away only when the new one
// is in force, so the GPUs are never open. At the root, a new one replaces the old in one step.
void raise_gate(const guard::Rules& rules) {
  if (!find_pinned(kPinnedSet)) pin(make_set(), kPinnedSet);
  const sys::Fd set = find_pinned(kPinnedSet);
  const sys::Fd for_users = load_gate(set, rules.first_user, Place::users_slice);
  const sys::Fd at_root = load_gate(set, rules.first_user, Place::root);
  attach(for_users, kUsersSlice, Attachment::binding);
  for (const char* pinned : {kPinnedAtRoot, kPinnedForUsers}) {
    if (const sys::Fd earlier = find_pinned(pinned)) detach(earlier, kUsersSlice);
    unlink(pinned);
  }
  pin(for_users, kPinnedForUsers);
  pin(at_root, kPinnedAtRoot);
  attach(at_root, "/", Attachment::yielding);
}

void remove_gate() {
  if (const sys::Fd set = find_pinned(kPinnedSet)) assign(set, {});
  if (const sys::Fd gate = find_pinned(kPinnedAtRoot)) detach(gate, "/");
  if (const sys::Fd gate = find_pinned(kPinnedForUsers)) detach(gate, kUsersSlice);
  for (const char* pinned : {kPinnedAtRoot, kPinnedForUsers, kPinnedSet}) unlink(pinned);
}

void set_passes(const std::set<Pass>& passes) { assign(find_pinned(kPinnedSet), passes); }

void close_devices(const std::string& cgroup, const std::vector<guard::Device>& devices) {
  Program program;
  for (const guard::Device device : devices)
    program.end_unless(kSkipIfUnequal, kDevice, device, Verdict::deny);
  attach(program.load(Verdict::allow), cgroup, Attachment::binding);
}

}  // namespace gpuden::guardd
