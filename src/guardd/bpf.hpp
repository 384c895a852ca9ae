#pragma once

#include <bit>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "guard/rules.hpp"
#include "sys/fd.hpp"

// The few calls of bpf(2) that device programs take, declared here since old systems' headers lack them.
namespace gpuden::guardd {

struct Instruction {
  std::uint8_t code = 0;
  std::uint8_t target : 4 = 0;
  std::uint8_t source : 4 = 0;
  std::int16_t offset = 0;
  std::int32_t value = 0;
};

enum class Attachment : std::uint32_t {
  yielding = 1,  // a program further down replaces it
  binding = 2,   // it holds beside all those further down
};

// A key of the gate's set, which lets that user open that device. Three kinds that no such pair can be have
// other meanings.
struct Pass {
  guard::Device device = 0;
  uid_t user = 0;

  static Pass marking_guarded(guard::Device device) { return {device, 0}; }
  static Pass marking_person(uid_t user) { return {0, user}; }
  // Its id with all bits turned over, so that the upper half is no uid.
  static Pass for_cgroup(std::uint64_t id) { return std::bit_cast<Pass>(~id); }

  auto operator<=>(const Pass&) const = default;
};

sys::Fd load_program(const std::vector<Instruction>& code);
// It stays for as long as the cgroup does, whatever becomes of this process.
void attach(const sys::Fd& program, const std::string& cgroup, Attachment how);
void detach(const sys::Fd& program, const std::string& cgroup);

// Whether it has one attached itself.
bool has_program(const std::string& cgroup);
std::optional<std::uint64_t> id_of_cgroup(const std::string& cgroup);

sys::Fd make_set();
// It adds before it removes, so what is in both the old set and the new one is never missing.
void assign(const sys::Fd& set, const std::set<Pass>& passes);

void pin(const sys::Fd& object, const std::string& path);
// None if there is no such path.
sys::Fd find_pinned(const std::string& path);

}  // namespace gpuden::guardd
